/* The terminal, and progress on it. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <defrag.h>
#include <stdbool.h>
#include <stdio.h>

#define LINE_WIDTH 100

enum colour { PLAIN, BOLD, DIM, RED, YELLOW, GREEN };

int terminal_width(FILE *stream);

/* Colours only a terminal, and not under NO_COLOR. */
void set_colour(FILE *stream, enum colour colour);

/* In columns. */
int text_width(const char *text);
/* The bytes at the start of text that fit into so many columns. */
size_t bytes_within(const char *text, int columns);

/* A label, then the text, which a terminal gets broken into lines between words. */
void print_labelled(FILE *stream, enum colour colour, const char *label, const char *text);

struct progress {
    bool quiet, live;
    bool line_shown;
    int64_t logged_at; /* When a log last heard that a step goes on, in monotonic milliseconds. */
};

void progress_start(struct progress *progress, bool quiet);
void progress_show(void *context, const struct defrag_event *event);
/* Takes the live line away. */
void progress_clear(struct progress *progress);

#endif
