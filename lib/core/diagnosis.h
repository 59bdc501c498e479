/* What fills a member whose size in use is above its limit. Sizes alone cannot tell. */
#ifndef DFG_DIAGNOSIS_H
#define DFG_DIAGNOSIS_H

#include "core/cluster.h"
#include "options/settings.h"

enum dfg_filling {
    DFG_FREE_PAGES,       /* Nothing does: a defragmentation is enough. */
    DFG_STALE_SIZES,      /* The keys fit, so a compaction freed pages that are not counted yet. */
    DFG_PERHAPS_STALE,    /* There is no history, and such pages may make the difference. */
    DFG_BACKUP,           /* A snapshot is streaming, which keeps freed pages in use. */
    DFG_HELD_PAGES,       /* Neither keys nor history explain it, so some such reader must. */
    DFG_HISTORY,          /* The keys fit once the history is gone. */
    DFG_HISTORY_OR_STALE, /* The same, but an earlier compaction may have freed enough already. */
    DFG_HISTORY_AND_DATA, /* There is history, but the keys may not fit even without it. */
    DFG_LIVE_DATA,
    DFG_FILLING_UNKNOWN,
};

struct dfg_evidence {
    int64_t limit;    /* The size that the member must get under. */
    bool sizes_fresh; /* The size in use was measured after the last compaction. */
    bool rewritten;   /* A member was defragmented and stayed above the limit. */
    bool backup;      /* The member is known to be streaming a snapshot. */

    int64_t kept_revisions; /* DFG_UNKNOWN if the history could not be read. */
    bool ever_compacted;

    int64_t keys, bytes; /* Those read so far, */
    bool all_read;       /* and whether that is all. */
    bool only_created;   /* No kept revision is known to have overwritten or deleted a key. */
};

enum dfg_filling dfg_diagnose(const struct dfg_evidence *evidence);

/* The voter that best explains a full cluster, among those whose size in use is above their
 * limit: by the lowest quota, then an alarm of its own, then its size. NULL if there is none. */
const struct dfg_member *dfg_fullest_voter(const struct dfg_cluster *cluster,
                                           const struct dfg_sweep_settings *settings);

bool dfg_has_nospace_alarm(const struct dfg_cluster *cluster, const struct dfg_member *member);

#endif
