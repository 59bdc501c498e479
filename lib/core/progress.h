/* What a sweep knows beyond the cluster itself. */
#ifndef DFG_PROGRESS_H
#define DFG_PROGRESS_H

#include "util/units.h"

struct dfg_progress {
    int64_t elapsed_ms;
    int touched;   /* Members touched. */
    int handovers; /* Tried, whatever came of them. */

    bool authorised;
    bool began_read_only;
    bool surveyed; /* The pass over the pages has been tried. */
    bool events_deleted;
    bool snapshot_saved;
    int64_t snapshot_revision; /* The snapshot holds at least this revision. */
    bool compacted;
    bool refreshed;   /* A refresh of the sizes has been tried since the last compaction. */
    bool sizes_fresh; /* And it is known to have worked. */
    bool disarmed;

    int64_t lease; /* Of our lock while we hold it, or 0. */
    bool lock_lost;
    bool probed_twice;   /* Without a lock: the gate has been passed, and a random moment too. */
    bool watching_sizes; /* Without a lock: a file that shrinks now is another runner's work. */
    uint64_t shrunk;     /* The member whose file did. */

    int64_t rest_ms;    /* Owed before the next member. */
    bool caller_agreed; /* The caller has agreed to the next member or compaction. */

    bool calls_hooks; /* There are hooks, and this is not a dry run. */
    uint64_t drained; /* The member that is owed the after hook, or 0. */
    int drains;       /* Since a member was last touched. */
};

#endif
