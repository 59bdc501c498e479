/* Which members are due now, and why the others are not. */
#ifndef DFG_ASSESS_H
#define DFG_ASSESS_H

#include "core/cluster.h"
#include "core/progress.h"
#include "options/settings.h"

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
