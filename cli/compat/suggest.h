/* Translating a command line of ahrtr/etcd-defrag into ours. */
#ifndef COMPAT_SUGGEST_H
#define COMPAT_SUGGEST_H

#include "usage.h"

/* For flags or variables without a command: fails, and hints at the `run` line that does the same.
 * Returns DEFRAG_OK if there are none, or if one of them exists only in this tool. */
enum defrag_code migrate_suggest_run(struct given_flags given, struct defrag_error *err);

#endif
