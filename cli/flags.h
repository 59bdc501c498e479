/* The syntax of the command line: argp over the option table, made strict. */
#ifndef FLAGS_H
#define FLAGS_H

#include "commands.h"
#include "compat/migrate.h"
#include "usage.h"

#include <stdio.h>

#define MAX_WORDS 2

struct command_line {
    struct given_flag *given; /* The caller allocates argc of them. */
    size_t given_count;
    const char *words[MAX_WORDS]; /* The first few that are not flags. */
    size_t word_count;
    bool wants_help, wants_version;
};

enum defrag_code read_command_line(struct command_line *line, int argc, char **argv,
                                   struct defrag_error *err);
/* For one command, or for all of them if it is NULL. */
void print_help(FILE *out, const struct command *command);

#endif
