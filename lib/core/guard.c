/* When a guard starts a run, and with which settings. */
#include "core/guard.h"

#include "core/assess.h"
#include "core/gate.h"

#define USUAL_THRESHOLD 80
/* These two count probes: an hour and five minutes at the usual interval. */
#define LONGEST_BACKOFF 120
#define LONGEST_BACKOFF_AFTER_DELETION 10

struct dfg_sweep_settings dfg_guard_routine(const struct dfg_sweep_settings *given)
{
    struct dfg_sweep_settings settings = *given;

    settings.guard_above =
        given->rule.quota_usage_above ? given->rule.quota_usage_above : USUAL_THRESHOLD;
    settings.compaction = false;
    return settings;
}

/* Free pages are used again, so a pause that gains only a few buys no time. Were they enough, data
 * that lies just under the threshold would have its members frozen over and over. */
struct dfg_sweep_settings dfg_guard_relief(const struct dfg_sweep_settings *given,
                                           const struct dfg_pressure *pressure,
                                           const struct dfg_backoff *backoff)
{
    struct dfg_sweep_settings settings = dfg_guard_routine(given);

    settings.compaction = given->compaction;
    settings.guard_growth = pressure->growth;
    /* With large values, the revisions that are usually kept can be all of the history. */
    if (given->keep_revisions == DFG_UNKNOWN && backoff->left.data_above)
        settings.keep_revisions = 0;
    settings.rule = (struct dfg_rule){
        .free_space_above = pressure->quota / 2,
        .quota_usage_above = settings.guard_above,
        .min_reclaim = given->rule.min_reclaim ? given->rule.min_reclaim : pressure->quota / 10,
    };
    return settings;
}

bool dfg_guard_has_more_to_try(const struct dfg_sweep_settings *tried)
{
    return tried->compaction && tried->keep_revisions == DFG_UNKNOWN;
}

static double share(int64_t size, int64_t quota)
{
    return quota ? (double)size / (double)quota : 0;
}

struct dfg_pressure dfg_pressure_of(const struct dfg_cluster *cluster,
                                    const struct dfg_sweep_settings *routine)
{
    struct dfg_pressure pressure = { .answered = dfg_cluster_answered(cluster),
                                     .nospace = dfg_cluster_nospace(cluster),
                                     .held = cluster->lock.hold_until != 0,
                                     .available = dfg_count_available(cluster),
                                     .revision = cluster->revision };

    DFG_EACH_MEMBER (member, cluster) {
        if (member->learner || !member->seen.answered || !dfg_member_has_quota(member))
            continue;
        pressure.above += dfg_is_above_guard(member, member->seen.db_size, routine);
        pressure.data_above |= dfg_is_above_guard(member, dfg_member_in_use(member), routine);
        if (share(member->seen.db_size, member->quota) > share(pressure.size, pressure.quota)) {
            pressure.size = member->seen.db_size;
            pressure.in_use = dfg_member_in_use(member);
            pressure.quota = member->quota;
        }
    }
    return pressure;
}

void dfg_note_growth(struct dfg_pressure *now, const struct dfg_pressure *before, int64_t now_ms)
{
    int64_t gained = now->in_use - before->in_use;

    now->at_ms = now_ms;
    if (before->quota && gained > 0 && now_ms > before->at_ms)
        now->growth = (double)gained * DFG_SECOND / (double)(now_ms - before->at_ms);
}

bool dfg_is_pressed(const struct dfg_pressure *pressure)
{
    return pressure->nospace || pressure->above > 0;
}

/* The data counts too: it fills the free pages first, and the file shows nothing of that. */
static bool has_grown(const struct dfg_pressure *then, const struct dfg_pressure *now)
{
    int64_t step = now->quota / 100;
    int64_t more_data = now->in_use - then->in_use;

    return (now->nospace && !then->nospace) || now->size - then->size > step ||
           (more_data > step && (more_data > (now->quota - then->in_use) / 4 ||
                                 (now->data_above && !then->data_above)));
}

/* A member that comes back is no news after our own pause, which may have killed it. */
static bool has_new_chance(const struct dfg_backoff *backoff, const struct dfg_pressure *now)
{
    const struct dfg_pressure *then = &backoff->left;

    return now->quota > then->quota || then->in_use - now->in_use > now->quota / 20 ||
           (then->held && !now->held) ||
           (!backoff->froze && (now->available > then->available || now->above > then->above));
}

bool dfg_guard_acts(struct dfg_backoff *backoff, const struct dfg_pressure *now, int64_t now_ms,
                    int64_t interval_ms)
{
    int64_t waited = now_ms - backoff->since_ms;

    if (!dfg_is_pressed(now)) {
        /* A member that does not answer may be the one that is full. */
        if (now->answered && now->available >= backoff->left.available)
            *backoff = (struct dfg_backoff){ 0 };
        return false;
    }
    if (!backoff->length_ms || has_grown(&backoff->left, now) || has_new_chance(backoff, now))
        return true;
    /* Under NOSPACE only a deletion makes a revision, and it shows in no size. */
    if (now->nospace && now->revision != backoff->left.revision &&
        waited >= LONGEST_BACKOFF_AFTER_DELETION * interval_ms)
        return true;
    return waited >= backoff->length_ms;
}

void dfg_guard_back_off(struct dfg_backoff *backoff, const struct dfg_pressure *left, bool froze,
                        int64_t now_ms, int64_t interval_ms)
{
    int64_t longest = LONGEST_BACKOFF * interval_ms;
    int64_t length = 2 * (backoff->length_ms ? backoff->length_ms : interval_ms);

    /* To freeze a member again for the same data would end the same way. */
    if (length > longest || (froze && left->data_above))
        length = longest;
    *backoff = (struct dfg_backoff){ length, now_ms, froze, *left };
    if (left->answered && !dfg_is_pressed(left))
        *backoff = (struct dfg_backoff){ 0 };
}
