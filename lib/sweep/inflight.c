/* Clearing an inflight key that was left behind, once its Defragment can do no more harm. */
#include "sweep/steps.h"

/* Longer than a Defragment that was sent just as its sender died usually takes to arrive. */
#define USUAL_GRACE DFG_SECOND
/* For a call that the network may still hold. */
#define DELAYED_GRACE (30 * DFG_SECOND)
#define PROBE_EVERY DFG_SECOND

/* The member has counted a call since the key was written, or has restarted, which ended its
 * connections. A member without metrics proves neither. */
static bool has_arrived(const struct dfg_call_count *then, const struct dfg_call_count *now)
{
    return then->started_at && now->started_at &&
           (now->started_at != then->started_at || now->calls > then->calls);
}

/* Returns the member to which the key's call may still be on its way, or NULL. */
static const struct dfg_member *still_expecting(const struct dfg_cluster *cluster)
{
    const struct dfg_marker *key = &cluster->inflight;
    const struct dfg_member *member = dfg_cluster_find(cluster, key->member);

    return member && !has_arrived(&key->defrags, &member->seen.defrags) ? member : NULL;
}

static enum dfg_verdict meet_key(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->inflight;
    const struct dfg_member *expecting = still_expecting(state->cluster);
    bool again = state->inflight_met != 0;

    state->inflight_met = key->mod_revision;
    state->inflight_met_at = dfg_uptime(&state->session);
    if (again) {
        state->report->reason = DFG_QUEUED;
        dfg_fail(state->why, DEFRAG_EDEFERRED, DFG_INFLIGHT_KEY " was written again, by %s",
                 key->holder);
        dfg_hint(state->why, "Stop whatever keeps writing that key, then try again.");
        return DFG_RETRY;
    }
    if (expecting)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, expecting->name,
                 "waiting up to %s for a call that may still be on its way, from %s",
                 DFG_TIME(DELAYED_GRACE), key->holder);
    return DFG_NEXT;
}

/* The inflight key is the only evidence, so that is kept before the key goes. */
static bool remember_death(struct dfg_state *state)
{
    const struct dfg_cluster *cluster = state->cluster;
    const struct dfg_member *member = dfg_cluster_find(cluster, cluster->inflight.member);

    if (!member || !dfg_died_in_pause(cluster, member) || !state->settings->lock ||
        dfg_cluster_full(cluster))
        return true;
    return dfg_killed_mark(&state->session, member, state->why);
}

enum dfg_verdict dfg_clear_inflight(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->inflight;
    int64_t grace = still_expecting(state->cluster) ? DELAYED_GRACE : USUAL_GRACE;

    if (state->inflight_met != key->mod_revision && meet_key(state) == DFG_RETRY)
        return DFG_RETRY;

    /* Only a probe from after the grace shows that nothing came during it. */
    if (state->session.probed_at < state->inflight_met_at + grace) {
        int64_t left = state->inflight_met_at + grace - dfg_uptime(&state->session);

        dfg_begin(&state->session, NULL, 0, "waiting for a call that may still be on its way");
        dfg_sleep(&state->session, left < PROBE_EVERY ? left : PROBE_EVERY);
        return DFG_NEXT;
    }
    if (!remember_death(state) ||
        !dfg_inflight_clear(&state->session, key->mod_revision, state->why))
        return DFG_RETRY;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
             "the defragmentation left in flight by %s is over", key->holder);
    return DFG_NEXT;
}
