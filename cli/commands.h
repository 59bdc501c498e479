/* The words of a command line: commands and flags, and the error for a bad one. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <defrag.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A flag as it was typed, ours or another tool's. value is "true" for a bare boolean. */
struct given_flag {
    const char *name;
    const char *value;
};

struct given_flags {
    const struct given_flag *flags;
    size_t count;
};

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

/* Fills err and returns DEFRAG_EINVAL. */
__attribute__((format(printf, 3, 4))) enum defrag_code
bad_usage(struct defrag_error *err, const char *hint, const char *format, ...);

#endif
