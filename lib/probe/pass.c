/* Awaits the stream, shows its progress, and watches what it costs the member. */
#include "probe/pass.h"

#include "core/findings.h"
#include "probe/members.h"

#define MAX_BUFFERED (64 * DFG_MIB) /* What may arrive between two reads of the stream. */
#define DEFAULT_QUOTA (2 * DFG_GIB)

/* One of the member's sizes. */
struct gauge {
    int64_t lowest, last;
};

struct pass {
    struct dfg_session *session;
    const struct dfg_member *source;
    struct dfg_download download;
    struct dfg_call stream;
    int64_t received, moved_at; /* As of the last tick. */

    int64_t quota;        /* Or 0, if the member need not be watched. */
    struct dfg_call look; /* At its Status. */
    /* Large values can grow the file while the size in use is still far below it. */
    struct gauge size, in_use;
};

/* A cluster that is full already has no writes to lose. An unknown quota is taken to be etcd's
 * default, or to be close if the file is past that. */
static int64_t quota_to_guard(const struct dfg_cluster *cluster, const struct dfg_member *source)
{
    int64_t size = source->seen.db_size;

    if (dfg_cluster_full(cluster) || source->quota == DFG_NO_QUOTA)
        return 0;
    if (source->quota != DFG_UNKNOWN)
        return source->quota;
    return size < DEFAULT_QUOTA ? DEFAULT_QUOTA : size + size / 20;
}

static bool rises_too_far(struct gauge *gauge, int64_t reading, int64_t quota)
{
    int64_t previous = gauge->last;

    if (reading <= 0)
        return false;
    gauge->last = reading;
    if (reading < gauge->lowest)
        gauge->lowest = reading;
    return dfg_pass_must_yield(quota, gauge->lowest, previous, reading);
}

/* Reads the last look at the member, if it has ended, and starts the next. */
static enum defrag_code watch_room(struct pass *pass, struct defrag_error *err)
{
    const Dfg__Status *status = pass->look.reply;

    if (!pass->quota || (pass->look.url && !pass->look.done))
        return DEFRAG_OK;
    if (status && (rises_too_far(&pass->in_use, status->dbsizeinuse, pass->quota) ||
                   rises_too_far(&pass->size, status->dbsize, pass->quota))) {
        int64_t data = pass->in_use.last - pass->in_use.lowest;
        int64_t file = pass->size.last - pass->size.lowest;

        dfg_fail(err, DEFRAG_EDEFERRED,
                 "we gave up before it could raise NOSPACE, as a member reuses no pages while it "
                 "streams, and writes took %s meanwhile",
                 DFG_SIZE(data > file ? data : file));
        return dfg_hint(err, "Try again when there are fewer writes, or from nearer to the member. "
                             "Or give a snapshot to --offline.");
    }
    dfg_call_drop(pass->session, &pass->look);
    pass->look = dfg_call_to(pass->session, pass->source->url, DFG_RPC_STATUS, NULL);
    dfg_call_start(pass->session, &pass->look);
    return DEFRAG_OK;
}

static void show_progress(const struct pass *pass, int64_t now)
{
    struct dfg_activity *activity = &pass->session->activity;
    int64_t elapsed = now - pass->stream.started_at;
    int64_t size = pass->download.size;

    activity->expected_ms = (int64_t)((double)elapsed * (double)size / (double)pass->received);
    dfg_format(activity->text, sizeof(activity->text), "reading the database: %s of %s, %s left",
               DFG_SIZE(pass->received), DFG_SIZE(size),
               DFG_TIME(((activity->expected_ms - elapsed) / DFG_SECOND + 1) * DFG_SECOND));
}

static enum defrag_code await_stream(struct pass *pass, struct defrag_error *err)
{
    struct dfg_session *session = pass->session;

    while (!dfg_await_until(session, &pass->stream, 1, dfg_uptime(session) + DFG_TICK_MS)) {
        int64_t now = dfg_uptime(session);

        if (pass->download.received > pass->received) {
            pass->received = pass->download.received;
            pass->moved_at = now;
            show_progress(pass, now);
        }
        if (dfg_session_cancel_level(session) != DFG_NOT_CANCELLED)
            return dfg_fail(err, DEFRAG_ECANCELLED, "stopped on request");
        if (now - pass->moved_at > session->command_timeout)
            return dfg_fail(err, DEFRAG_EFAILED, "it sent nothing for --command-timeout");
        if (watch_room(pass, err) != DEFRAG_OK)
            return err->code;
    }
    if (dfg_fault_denies_access(pass->stream.fault))
        return dfg_fail_access(err, session, &pass->stream);
    if (pass->stream.fault == DFG_FAULT_TIMEOUT)
        return dfg_fail(err, DEFRAG_EFAILED, "--deadline passed");
    return pass->stream.fault ? dfg_fail(err, DEFRAG_EFAILED, "%s", pass->stream.cause) : DEFRAG_OK;
}

enum defrag_code dfg_pass_over(struct dfg_contents *out, struct dfg_session *session,
                               const struct dfg_member *source, const struct dfg_question *question,
                               int64_t timeout_ms, struct defrag_error *err)
{
    struct pass pass = {
        .session = session,
        .source = source,
        .download = { .contents = out, .question = question },
        .stream = dfg_call_to(session, source->url, DFG_RPC_SNAPSHOT, NULL),
        .moved_at = dfg_uptime(session),
        .quota = quota_to_guard(session->cluster, source),
        .size = { source->seen.db_size, source->seen.db_size },
        .in_use = { dfg_member_in_use(source), dfg_member_in_use(source) },
    };

    pass.stream.download = &pass.download;
    pass.stream.max_reply = MAX_BUFFERED;
    pass.stream.own_connection = true;
    pass.stream.timeout_ms = timeout_ms;
    dfg_begin(session, source, 0, "reading the database");
    dfg_call_start(session, &pass.stream);

    enum defrag_code code = await_stream(&pass, err);
    dfg_call_drop(session, &pass.stream);
    dfg_call_drop(session, &pass.look);
    if (code != DEFRAG_OK && pass.download.received > 0)
        dfg_append(err->message, sizeof(err->message), " (after %s of %s)",
                   DFG_SIZE(pass.download.received), DFG_SIZE(pass.download.size));
    return code;
}
