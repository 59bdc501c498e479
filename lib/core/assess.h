/* What a sweep knows so far, and which members are due. */
#ifndef DFG_CORE_ASSESS_H
#define DFG_CORE_ASSESS_H

#include "core/cluster.h"
#include "options/settings.h"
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

/* After each look: brings the record of every member up to date. */
void dfg_assess(struct dfg_cluster *cluster, struct dfg_progress *progress,
                const struct dfg_sweep_settings *settings);

/* Pending, and known to be worth it. */
bool dfg_member_is_due(const struct dfg_member *member);

/* The size under which NOSPACE may be disarmed. The member's quota must be known. */
int64_t dfg_room_limit(const struct dfg_member *member, const struct dfg_sweep_settings *settings);

bool dfg_is_over_limit(const struct dfg_member *member, const struct dfg_sweep_settings *settings);
/* Whether this is a guard's run, and that size is above its threshold for the member. */
bool dfg_is_above_guard(const struct dfg_member *member, int64_t size,
                        const struct dfg_sweep_settings *settings);

/* The first member that is not known to be under its limit, or NULL. */
const struct dfg_member *dfg_first_without_room(const struct dfg_cluster *cluster,
                                                const struct dfg_sweep_settings *settings);

/* Fails if a saved plan is for another cluster, or what it showed no longer holds. */
enum defrag_code dfg_check_reviewed(const struct dfg_cluster *cluster,
                                    const struct dfg_sweep_settings *settings,
                                    struct defrag_error *err);

/* Whether the rule picks it, but a routine run must leave it alone. */
bool dfg_member_is_spared(const struct dfg_member *member);

/* What a defragmentation would leave of the member's file: by the pass over the pages if there was
 * one, and else by its size in use. */
int64_t dfg_size_after(const struct dfg_cluster *cluster, const struct dfg_member *member,
                       const struct dfg_sweep_settings *settings);
/* Whether the cluster is full, and only a pass over the pages can tell what would make room. */
bool dfg_wants_contents(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings);
/* Whether that pass has shown that the cluster would stay read-only even after the deletions and
 * the compaction that the settings ask for. */
bool dfg_compaction_is_futile(const struct dfg_cluster *cluster,
                              const struct dfg_sweep_settings *settings);

/* Whether the run is to compact, unless it has. A guard does only if a defragmentation alone would
 * leave a voter above its threshold. */
bool dfg_wants_compaction(const struct dfg_cluster *cluster,
                          const struct dfg_sweep_settings *settings);

/* How long to rest after a pause of this length, before the next member. */
int64_t dfg_rest_after(int64_t pause_ms, const struct dfg_cluster *cluster,
                       const struct dfg_sweep_settings *settings);

/* The longest pause that this run accepts now, or INT64_MAX. */
int64_t dfg_pause_limit(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings);

/* Whether the inflight key shows that its member died in the pause, now that it is back. */
bool dfg_died_in_pause(const struct dfg_cluster *cluster, const struct dfg_member *member);

/* Whether a stale in-use size could be what keeps some member from being due. */
bool dfg_sizes_in_doubt(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings);

/* Fails with the first --member that names nobody. */
enum defrag_code dfg_check_selection(const struct dfg_cluster *cluster,
                                     const struct dfg_sweep_settings *settings,
                                     struct defrag_error *err);

#endif
