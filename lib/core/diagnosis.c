/* Decides what fills a full member, and says so only where the evidence shows it. */
#include "core/diagnosis.h"

#include "core/assess.h"

/* Live data can occupy twice its bytes, once each key has had its share of headers. */
#define WORST_PACKING 2
#define BYTES_PER_KEY 64

static bool surely_fits(const struct dfg_evidence *evidence)
{
    return evidence->all_read &&
           (evidence->bytes + evidence->keys * BYTES_PER_KEY) * WORST_PACKING <= evidence->limit;
}

static bool may_be_stale(const struct dfg_evidence *evidence)
{
    return evidence->ever_compacted && !evidence->sizes_fresh && !evidence->rewritten;
}

static enum dfg_filling diagnose_without_history(const struct dfg_evidence *evidence)
{
    if (evidence->rewritten)
        return DFG_LIVE_DATA;
    if (may_be_stale(evidence))
        return surely_fits(evidence) ? DFG_STALE_SIZES : DFG_PERHAPS_STALE;
    if (!evidence->all_read)
        return DFG_FILLING_UNKNOWN;
    return surely_fits(evidence) ? DFG_HELD_PAGES : DFG_LIVE_DATA;
}

static enum dfg_filling diagnose_with_history(const struct dfg_evidence *evidence)
{
    if (!evidence->all_read)
        return DFG_FILLING_UNKNOWN;
    if (!surely_fits(evidence))
        return evidence->only_created ? diagnose_without_history(evidence) : DFG_HISTORY_AND_DATA;
    /* only_created proves nothing here: a transaction can create one key and delete others. */
    return may_be_stale(evidence) ? DFG_HISTORY_OR_STALE : DFG_HISTORY;
}

enum dfg_filling dfg_diagnose(const struct dfg_evidence *evidence)
{
    if (evidence->bytes > evidence->limit)
        return DFG_LIVE_DATA;
    if (evidence->backup && !evidence->rewritten)
        return DFG_BACKUP;
    if (evidence->kept_revisions == DFG_UNKNOWN)
        return DFG_FILLING_UNKNOWN;
    return evidence->kept_revisions > 0 ? diagnose_with_history(evidence)
                                        : diagnose_without_history(evidence);
}

bool dfg_has_nospace_alarm(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (!cluster->alarms[i].corrupt && cluster->alarms[i].member == member->id)
            return true;
    return false;
}

static bool explains_better(const struct dfg_cluster *cluster, const struct dfg_member *one,
                            const struct dfg_member *other)
{
    bool alarmed = dfg_has_nospace_alarm(cluster, one);

    if (one->quota != other->quota)
        return one->quota < other->quota;
    if (alarmed != dfg_has_nospace_alarm(cluster, other))
        return alarmed;
    return dfg_member_in_use(one) > dfg_member_in_use(other);
}

const struct dfg_member *dfg_fullest_voter(const struct dfg_cluster *cluster,
                                           const struct dfg_sweep_settings *settings)
{
    const struct dfg_member *found = NULL;

    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->seen.answered && dfg_member_has_quota(member) &&
            dfg_member_in_use(member) > dfg_room_limit(member, settings) &&
            (!found || explains_better(cluster, member, found)))
            found = member;
    return found;
}
