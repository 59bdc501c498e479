/* What the user typed, and how to refuse it. */
#ifndef USAGE_H
#define USAGE_H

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

/* Fills err and returns DEFRAG_EINVAL. */
__attribute__((format(printf, 3, 4))) enum defrag_code
bad_usage(struct defrag_error *err, const char *hint, const char *format, ...);

#endif
