/* Says what became of a hold, or of its release. */
#include "report/verdict_hold.h"

#include "report/suggest.h"

static void say_held(struct dfg_advice *advice, const char *lead_in)
{
    advice->report->reason = DFG_HELD;
    dfg_say(advice, "%s on %s", lead_in, advice->cluster->lock.holder);
    dfg_hint(advice->why, "To end it sooner:");
    dfg_suggest(advice->why, advice->options, "hold --release");
}

static void say_none_to_release(struct dfg_advice *advice)
{
    dfg_say(advice, "there is no hold to release");
    if (advice->cluster->lock.present)
        dfg_say_more(advice, "; the lock belongs to a runner, %s, and is left alone",
                     advice->cluster->lock.holder);
}

static void say_no_room(struct dfg_advice *advice)
{
    bool nospace = dfg_cluster_nospace(advice->cluster);

    advice->report->reason = nospace ? DFG_STILL_NOSPACE : DFG_NEEDS_LOCK;
    dfg_fail(advice->why, nospace ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED, "a hold is a key, and %s",
             nospace ? "the cluster is read-only (NOSPACE)"
                     : "writing one could raise NOSPACE: a member is at its quota");
    dfg_hint(advice->why, "Make room first. This says how:");
    dfg_suggest(advice->why, advice->options, "status");
}

void dfg_conclude_hold(struct dfg_advice *advice, enum dfg_hold_step step)
{
    const struct dfg_cluster *cluster = advice->cluster;

    advice->report->reason = DFG_COMPLETE;
    switch (step) {
    case DFG_HOLD_WRITE:
        say_held(advice, "the cluster is");
        break;
    case DFG_HOLD_OUTLASTED:
        say_held(advice, "nothing was changed, as the cluster is already");
        break;
    case DFG_HOLD_DELETE:
        dfg_say(advice, "released the %s", cluster->lock.holder);
        break;
    case DFG_HOLD_NONE_TO_RELEASE:
        say_none_to_release(advice);
        break;
    case DFG_HOLD_NO_ROOM:
        say_no_room(advice);
        break;
    case DFG_HOLD_KEYS_UNREAD:
        advice->report->reason = DFG_CLUSTER_NOT_HEALTHY;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "no member lets us read " DFG_LOCK_KEY);
        dfg_hint(advice->why, "That needs a quorum, and a user with the root role.");
        break;
    case DFG_HOLD_BEHIND_SWEEP:
        advice->report->reason = DFG_QUEUED;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "a sweep is in progress, by %s",
                 cluster->lock.holder);
        dfg_hint(advice->why, "Try again, with a longer --wait.");
        break;
    case DFG_HOLD_BEHIND_PAUSE:
        advice->report->reason = DFG_QUEUED;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "a defragmentation of %s may still be running",
                 dfg_member_in_pause(cluster)->name);
        dfg_hint(advice->why, "Try again once it is healthy.");
        break;
    }
}
