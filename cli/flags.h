/* The syntax of the command line: argp over the option table, made strict. */
#ifndef FLAGS_H
#define FLAGS_H

#include "compat/migrate.h"

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MAX_WORDS 2

struct command_line {
    struct given_flag *given; /* The caller gives it room for argc of them. */
    size_t given_count;
    const char *words[MAX_WORDS]; /* The first of those that are no flags. */
    size_t word_count;
    bool wants_help, wants_version;
};

enum defrag_code read_command_line(struct command_line *line, int argc, char **argv,
                                   struct defrag_error *err);
void print_help(FILE *out);

/* Fills err and returns DEFRAG_EINVAL. */
__attribute__((format(printf, 3, 4))) enum defrag_code
bad_usage(struct defrag_error *err, const char *hint, const char *format, ...);

#endif
