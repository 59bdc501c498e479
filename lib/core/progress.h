/* What a sweep knows beyond the cluster itself. */
#ifndef DFG_PROGRESS_H
#define DFG_PROGRESS_H

#include "util/units.h"

/* A probe that is older than this is not acted on. */
#define DFG_PROBE_GOOD_FOR (3 * DFG_SECOND)

/* Under --local: whose turn it is. Times count from the start of the run. */
struct dfg_turn {
    bool taken;      /* This run takes turns, which a dry run never does. */
    uint64_t member; /* Or 0. */
    int64_t since_ms;
    int64_t own_size;  /* Of our member's file, at that time. */
    uint64_t finished; /* A peer whose file has shrunk, and after which we have not rested. */

    bool full;  /* The rest applies only then. */
    bool known; /* Each probe from known_ms to seen_ms has shown this turn. */
    int64_t known_ms, seen_ms;
    bool agreed;    /* For so long that no other runner can still act on an earlier one. */
    bool overdue;   /* The member's own runner has not come, */
    bool stands_in; /* and this run takes its place. */
};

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

    struct dfg_turn turn;
    int64_t rest_ms;    /* Owed before the next member. */
    bool caller_agreed; /* The caller has agreed to the next member or compaction. */

    bool calls_hooks; /* There are hooks, and this is not a dry run. */
    uint64_t drained; /* The member that is owed the after hook, or 0. */
    int drains;       /* Since a member was last touched. */
};

#endif
