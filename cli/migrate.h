/* Help for those who come from another tool. */
#ifndef CLI_MIGRATE_H
#define CLI_MIGRATE_H

#include "commands.h"

/* A flag of those tools that is not an option of ours. */
struct foreign_flag {
    const char *name;
    char letter;
    bool takes_value; /* Otherwise it is a boolean, with an optional =value. */
};

/* Returns NULL past the last one. */
const struct foreign_flag *foreign_flag_at(size_t index);

/* Whether --dry-run or its variable turns `run`, or no command, into `plan`. */
enum defrag_code migrate_is_dry_run(bool *out, struct given_flags given, struct defrag_error *err);

/* Judges their flags and variables for a command of ours. Each works, gets a note on stderr that it
 * has no effect, or fails with our equivalent. */
enum defrag_code migrate_check(struct given_flags given, struct defrag_error *err);

/* For flags or variables without a command: fails, and hints at the `run` line that does the same.
 * Returns DEFRAG_OK if there are none, or if one of them exists only in this tool. */
enum defrag_code migrate_suggest_run(struct given_flags given, struct defrag_error *err);

#endif
