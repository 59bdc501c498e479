/* The commands that reach a cluster. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <defrag.h>

struct command {
    const char *name;
    enum defrag_command bit;
    const char *help;
};

extern const struct command commands[];
extern const struct command *const commands_end;

/* Returns 0 for any other word, and for NULL. */
enum defrag_command find_command(const char *word);

#endif
