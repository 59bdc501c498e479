/* The commands that reach a cluster. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <defrag.h>

struct command {
    const char *name;
    enum defrag_command bit;
    const char *help;
    const char *examples;
    /* Groups and flags that it accepts only so that a line of run can be tried, between spaces. */
    const char *borrowed;
};

extern const struct command commands[];
extern const struct command *const commands_end;

/* Return NULL and 0 for any other word, and for NULL. */
const struct command *command_named(const char *word);
enum defrag_command find_command(const char *word);

#endif
