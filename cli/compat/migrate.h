/* The way over from ahrtr/etcd-defrag, whose binary has our name. */
#ifndef COMPAT_MIGRATE_H
#define COMPAT_MIGRATE_H

#include <defrag.h>

/* A flag of theirs, or of etcdctl's, that is no option of ours. */
struct foreign_flag {
    const char *name;
    char letter;
    bool takes_value; /* Otherwise it is a boolean, with an optional =value. */
};

/* Returns NULL past the last one. */
const struct foreign_flag *foreign_flag_at(size_t index);

/* A flag as it was typed, ours or theirs. value is "true" for a bare boolean. */
struct given_flag {
    const char *name;
    const char *value;
};

struct given_flags {
    const struct given_flag *flags;
    size_t count;
};

/* Whether --dry-run or its variable turns `run`, or no command, into `plan`. */
enum defrag_code migrate_is_dry_run(bool *out, struct given_flags given, struct defrag_error *err);

/* Judges their flags and variables for a command of ours. Each works, gets a note on stderr that it
 * has no effect, or fails with our equivalent. */
enum defrag_code migrate_check(struct given_flags given, struct defrag_error *err);

/* For flags or variables without a command: fails with the `run` line that does what theirs did.
 * Returns DEFRAG_OK if none was given, or one that only we have. */
enum defrag_code migrate_suggest_run(struct given_flags given, struct defrag_error *err);

#endif
