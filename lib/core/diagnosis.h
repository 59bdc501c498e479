/* What fills a full cluster, and the least that makes room in it. */
#ifndef DFG_DIAGNOSIS_H
#define DFG_DIAGNOSIS_H

#include "contents/contents.h"
#include "core/cluster.h"
#include "options/settings.h"

/* What must go, at the least. */
enum dfg_filling {
    DFG_FILLING_UNKNOWN,
    DFG_FREE_PAGES, /* By a defragmentation, which also packs the other pages. */
    DFG_HISTORY,
    DFG_EVENTS, /* Kubernetes' Events, and the history. */
    DFG_LIVE_DATA,
};

/* Such as "FreePages". Empty if it is unknown. */
const char *dfg_filling_name(enum dfg_filling filling);

struct dfg_remedy {
    enum dfg_filling filling;
    int64_t limit;         /* The size that the file must get under. */
    int64_t size;          /* The file that it leaves. For live data, that of a compaction. */
    const char *events_of; /* For DFG_EVENTS: a namespace, borrowed from the contents, or "*". */
};

/* What brings the file down to the limit. */
struct dfg_remedy dfg_remedy_within(const struct dfg_contents *contents, int64_t limit);
/* The same for dfg_tightest_voter(). contents is NULL if no pass has been made. */
struct dfg_remedy dfg_remedy_for(const struct dfg_cluster *cluster,
                                 const struct dfg_contents *contents,
                                 const struct dfg_sweep_settings *settings);

/* A member cannot reuse pages while it streams its database, so writes use up its quota. Given one
 * of its sizes at its lowest, at the previous look and now: whether the pass must be given up. */
bool dfg_pass_must_yield(int64_t quota, int64_t lowest, int64_t previous, int64_t now);

/* As dfg_fullest_voter(), among those whose file is above their limit. */
const struct dfg_member *dfg_tightest_voter(const struct dfg_cluster *cluster,
                                            const struct dfg_sweep_settings *settings);

/* The voter that best explains a full cluster, among those whose size in use is above their
 * limit: by the lowest quota, then an alarm of its own, then its size. NULL if there is none. */
const struct dfg_member *dfg_fullest_voter(const struct dfg_cluster *cluster,
                                           const struct dfg_sweep_settings *settings);

bool dfg_has_nospace_alarm(const struct dfg_cluster *cluster, const struct dfg_member *member);

#endif
