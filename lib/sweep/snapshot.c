/* The step that saves a snapshot before anything is compacted or defragmented. */
#include "sweep/steps.h"

#include "core/cluster.h"
#include "report/suggest.h"

#include <time.h>

/* What may arrive between two reads of the stream. */
#define MAX_BUFFERED (64 * DFG_MIB)

static void name_file(char *out, size_t size, const struct dfg_state *state, int64_t revision)
{
    time_t now = (time_t)state->session.world->date(state->session.world);
    struct tm parts;
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    dfg_format(out, size, "etcd-%s-%lld-%s.db", state->cluster->id_text, (long long)revision,
               stamp);
}

/* What the stream holds is settled once its first bytes come, so the lock is not in the file. */
static bool keep_others_out(struct dfg_state *state)
{
    return !state->settings->lock || state->progress.lease || dfg_cluster_full(state->cluster) ||
           dfg_take_lock(state) == DFG_NEXT;
}

/* A snapshot may take any time, but is given up once nothing has come for --command-timeout.
 * Returns false if another runner came first, whose pause our stream would prolong. */
static bool await_download(struct dfg_state *state, struct dfg_call *call)
{
    struct dfg_session *session = &state->session;
    const struct dfg_download *download = call->download;
    int64_t moved_at = dfg_uptime(session);

    for (int64_t received = 0;
         !dfg_await_until(session, call, 1, dfg_uptime(session) + DFG_TICK_MS);
         received = download->received) {
        int64_t arrived = download->received;

        if (arrived > 0 && !keep_others_out(state))
            return false;

        int64_t now = dfg_uptime(session);
        if (arrived > received) {
            moved_at = now;
            session->activity.expected_ms =
                (int64_t)((double)(now - call->started_at) * (double)download->size /
                          (double)download->received);
            dfg_format(session->activity.text, sizeof(session->activity.text),
                       "saving a snapshot: %s of %s", DFG_SIZE(download->received),
                       DFG_SIZE(download->size));
        }
        if (dfg_session_cancel_level(session) != DFG_NOT_CANCELLED ||
            now - moved_at > session->command_timeout)
            break;
    }
    return true;
}

static enum dfg_verdict fail(struct dfg_state *state, const struct dfg_member *source,
                             const struct dfg_call *call, bool stalled)
{
    const struct dfg_download *download = call->download;

    if (dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED)
        return dfg_end(state, DFG_CANCELLED);
    dfg_fail(state->why, DEFRAG_EFAILED,
             "no snapshot was saved from %s, so nothing was touched: %s", source->name,
             stalled ? "it sent nothing for --command-timeout" : call->cause);
    if (download->received > 0)
        dfg_append(state->why->message, sizeof(state->why->message), " (after %s of %s)",
                   DFG_SIZE(download->received), DFG_SIZE(download->size));
    dfg_hint(state->why, "Mend that, or give --snapshot another place. Then:");
    dfg_suggest(state->why, state->options, "run");
    return dfg_end(state, DFG_SNAPSHOT_FAILED);
}

enum dfg_verdict dfg_save_snapshot(struct dfg_state *state)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *source = dfg_first_healthy_voter(state->cluster);
    char name[128];
    struct dfg_download download = { .target = state->settings->snapshot, .name = name };
    struct dfg_call call = dfg_call_to(session, source->url, DFG_RPC_SNAPSHOT, NULL);

    if (state->progress.lease) {
        dfg_free_lock(state);
        state->progress.lease = 0;
        return DFG_NEXT;
    }
    name_file(name, sizeof(name), state, source->seen.revision);
    call.download = &download;
    call.max_reply = MAX_BUFFERED;
    call.own_connection = true;
    call.timeout_ms = dfg_time_left(state);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, source->name, "saving a snapshot of %s",
             DFG_SIZE(source->seen.db_size));
    dfg_begin(session, source, 0, "saving a snapshot");
    dfg_call_start(session, &call);

    bool alone = await_download(state, &call);
    bool stalled = !call.done;
    dfg_call_drop(session, &call);
    if (!alone && stalled) {
        state->report->reason = DFG_QUEUED;
        return DFG_RETRY;
    }
    if (call.fault)
        return fail(state, source, &call, stalled);
    state->progress.snapshot_revision = source->seen.revision;
    state->progress.snapshot_saved = true;
    state->progress.caller_agreed = false;
    dfg_format(state->report->snapshot, sizeof(state->report->snapshot), "%s", download.path);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, source->name, "saved %s in %s", download.path,
             DFG_TIME(call.ended_at - call.started_at));
    return DFG_NEXT;
}
