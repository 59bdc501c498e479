/* What is known of etcd's releases. */
#ifndef DFG_CORE_VERSIONS_H
#define DFG_CORE_VERSIONS_H

#include <stdbool.h>

struct dfg_etcd_version {
    bool unsafe;            /* A defragmentation can corrupt it, or we cannot read its number. */
    const char *bug;        /* The worst that is known, or NULL. */
    const char *fixed_in;   /* The first later release with none of the known bugs. */
    bool only_lacks_sync;   /* Its one bug is made good by syncing member/snap. */
    bool commits_on_demand; /* A refused physical compaction makes it measure its sizes anew. */
};

struct dfg_etcd_version dfg_etcd_version_of(const char *version);

#endif
