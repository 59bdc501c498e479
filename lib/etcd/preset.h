/* Finds which distribution this machine runs, and its client certificate. */
#ifndef DFG_PRESET_H
#define DFG_PRESET_H

#include "defrag.h"
#include "etcd/preset_table.h"

#include <limits.h>

struct dfg_preset {
    const char *name;
    const struct dfg_distribution *distribution;
    char ca[PATH_MAX], cert[PATH_MAX], key[PATH_MAX];
};

/* Finds the files of the named preset under root, which may be NULL. Without a name, takes the
 * preset whose files exist, and leaves *out zeroed if there is none. */
enum defrag_code dfg_preset_find(struct dfg_preset *out, const char *name, const char *root,
                                 struct defrag_error *err);

#endif
