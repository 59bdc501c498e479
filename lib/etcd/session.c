/* Starts calls and waits for them, and meanwhile renews the lock's lease and shows progress. */
#include "etcd/session.h"

#include <string.h>

#define RENEW_RETRY DFG_SECOND
#define SUSPENDED_AFTER (5 * DFG_SECOND)

int64_t dfg_uptime(const struct dfg_session *session)
{
    return session->world->now(session->world);
}

enum dfg_cancel_level dfg_session_cancel_level(const struct dfg_session *session)
{
    return dfg_cancel_level_of(session->caller->cancel);
}

bool dfg_session_must_stop(const struct dfg_session *session, enum dfg_cancel_level stop_at)
{
    enum dfg_cancel_level level = dfg_session_cancel_level(session);

    return level == stop_at || level == DFG_CANCEL_IMMEDIATE;
}

enum dfg_cancel_level dfg_probe_cancel_level(const struct dfg_session *session)
{
    return session->membership_fixed ? DFG_CANCEL_IMMEDIATE : DFG_CANCEL_GRACEFUL;
}

void dfg_begin(struct dfg_session *session, const struct dfg_member *member, int64_t expected_ms,
               const char *format, ...)
{
    struct dfg_activity *activity = &session->activity;
    va_list args;

    va_start(args, format);
    dfg_vformat(activity->text, sizeof(activity->text), format, args);
    va_end(args);
    activity->member = member ? member->name : NULL;
    activity->expected_ms = expected_ms;
    activity->since = dfg_uptime(session);
}

void dfg_session_warn(struct dfg_session *session, const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    dfg_vformat(text, sizeof(text), format, args);
    va_end(args);
    session->warn(session->warn_context, text);
}

struct dfg_call dfg_call_to(const struct dfg_session *session, const char *url, enum dfg_rpc rpc,
                            const void *request)
{
    return (struct dfg_call){
        .rpc = rpc,
        .url = url,
        .request = request,
        .timeout_ms = session->command_timeout,
    };
}

/* Runs after each use of the world, so that no caller sees a reply that was not validated. */
static void validate_ended_calls(struct dfg_session *session)
{
    for (struct dfg_call **at = &session->running; *at;) {
        struct dfg_call *call = *at;

        if (call->done) {
            *at = call->next_running;
            dfg_reply_validate(call);
        } else {
            at = &call->next_running;
        }
    }
}

void dfg_call_start(struct dfg_session *session, struct dfg_call *call)
{
    call->started_at = dfg_uptime(session);
    call->next_running = session->running;
    session->running = call;
    session->world->start(session->world, call);
    validate_ended_calls(session);
}

static bool is_running(const struct dfg_call *call)
{
    return call->url && !call->done;
}

static void give_up(struct dfg_session *session, struct dfg_call *call)
{
    session->world->abandon(session->world, call);
    call->done = true;
    call->ended_at = dfg_uptime(session);
    call->fault = DFG_FAULT_UNCERTAIN;
    dfg_format(call->cause, sizeof(call->cause), "we stopped waiting");
    validate_ended_calls(session);
}

void dfg_call_drop(struct dfg_session *session, struct dfg_call *call)
{
    if (is_running(call))
        give_up(session, call);
    if (call->reply)
        protobuf_c_message_free_unpacked(call->reply, NULL);
    call->reply = NULL;
}

static void show_progress(struct dfg_session *session, int64_t now)
{
    const struct dfg_caller *caller = session->caller;
    struct dfg_activity *activity = &session->activity;

    if (activity->shown_at == 0)
        activity->shown_at = now;
    if (!caller->observer || now - activity->shown_at < DFG_TICK_MS)
        return;
    activity->shown_at = now;

    struct defrag_event event = {
        .kind = DEFRAG_EVENT_TICK,
        .text = activity->text,
        .member = activity->member,
        .object = caller->object,
        .step = caller->step,
        .elapsed_ms = now - activity->since,
        .expected_ms = activity->expected_ms,
    };
    caller->observer(caller->observer_context, &event);
}

static void start_renewal(struct dfg_session *session)
{
    struct dfg_lock *lock = &session->lock;
    const struct dfg_member *member = dfg_healthy_voter(session, lock->failures);

    if (!member)
        return;
    dfg__lease_request__init(&lock->request);
    lock->request.id = lock->lease;
    memcpy(lock->renewal_url, member->url, sizeof(lock->renewal_url));
    lock->renewal = dfg_call_to(session, lock->renewal_url, DFG_RPC_LEASE_RENEW, &lock->request);
    dfg_call_start(session, &lock->renewal);
}

/* Never waits: it reads a renewal that has ended, and starts the next when that is due. */
static void keep_lease_alive(struct dfg_session *session)
{
    struct dfg_lock *lock = &session->lock;

    if (lock->renewal.url && lock->renewal.done) {
        const Dfg__Lease *lease = lock->renewal.reply;
        bool renewed =
            lease && lease->ttl > 0; /* etcd answers for an expired lease with a TTL of 0. */

        if (renewed)
            lock->renewed_at = lock->renewal.started_at;
        lock->failures += !renewed;
        lock->next_renewal = dfg_uptime(session) + (renewed ? DFG_RENEW_EVERY : RENEW_RETRY);
        dfg_call_drop(session, &lock->renewal);
        lock->renewal.url = NULL;
    }
    if (lock->held && !lock->renewal.url && dfg_uptime(session) >= lock->next_renewal)
        start_renewal(session);
}

void dfg_wait_once(struct dfg_session *session, int64_t deadline)
{
    int64_t tick = dfg_uptime(session) + DFG_TICK_MS;

    session->world->wait(session->world, deadline < tick ? deadline : tick);
    validate_ended_calls(session);

    int64_t now = dfg_uptime(session);
    if (session->awake_at > 0 && now - session->awake_at > SUSPENDED_AFTER)
        session->was_suspended = true;
    session->awake_at = now;
    keep_lease_alive(session);
    show_progress(session, now);
}

static bool all_done(const struct dfg_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_running(&calls[i]))
            return false;
    return true;
}

bool dfg_await_until(struct dfg_session *session, const struct dfg_call *calls, size_t count,
                     int64_t deadline)
{
    while (!all_done(calls, count) && dfg_uptime(session) < deadline &&
           dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE)
        dfg_wait_once(session, deadline);
    return all_done(calls, count);
}

void dfg_await(struct dfg_session *session, struct dfg_call *calls, size_t count,
               enum dfg_cancel_level stop_at)
{
    while (!all_done(calls, count) && !dfg_session_must_stop(session, stop_at))
        dfg_wait_once(session, INT64_MAX);
    for (size_t i = 0; i < count; i++)
        if (is_running(&calls[i]))
            give_up(session, &calls[i]);
}

enum dfg_fault dfg_perform(struct dfg_session *session, struct dfg_call *call)
{
    dfg_call_start(session, call);
    dfg_await(session, call, 1, DFG_CANCEL_IMMEDIATE);
    dfg_call_drop(session, call);
    return call->fault;
}

void dfg_sleep(struct dfg_session *session, int64_t ms)
{
    int64_t deadline = dfg_uptime(session) + ms;

    while (dfg_uptime(session) < deadline && dfg_session_cancel_level(session) == DFG_NOT_CANCELLED)
        dfg_wait_once(session, deadline);
}

void dfg_await_renewal(struct dfg_session *session)
{
    session->lock.next_renewal = 0;
    keep_lease_alive(session);
    dfg_await(session, &session->lock.renewal, 1, DFG_CANCEL_IMMEDIATE);
}

const struct dfg_member *dfg_healthy_voter(const struct dfg_session *session, unsigned attempt)
{
    const struct dfg_member *usable[DFG_MAX_MEMBERS];
    size_t count = 0;
    size_t first = 0;

    DFG_EACH_MEMBER (member, session->cluster) {
        if (member->learner || member->seen.health != DEFRAG_HEALTHY || member->id == session->busy)
            continue;
        if (member->id == session->cluster->leader)
            first = count;
        usable[count++] = member;
    }
    if (count > 0)
        return usable[(first + attempt) % count];
    return session->busy ? dfg_cluster_find(session->cluster, session->busy) : NULL;
}
