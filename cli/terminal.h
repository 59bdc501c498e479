/* What a stream can show. */
#ifndef TERMINAL_H
#define TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#define LINE_WIDTH 100

enum colour { PLAIN, BOLD, DIM, RED, YELLOW, GREEN };

/* A terminal that can move its cursor. */
bool is_live(FILE *stream);
int terminal_width(FILE *stream);

/* Colours only a terminal, and not under NO_COLOR. */
void set_colour(FILE *stream, enum colour colour);

/* In columns. */
int text_width(const char *text);
/* The bytes at the start of text that fit into so many columns. */
size_t bytes_within(const char *text, int columns);

/* A label, then the text, which a terminal gets broken into lines between words. */
void print_labelled(FILE *stream, enum colour colour, const char *label, const char *text);

#endif
