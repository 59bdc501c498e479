/* Calls every member in parallel, in rounds, until the answers are complete and recent. */
#include "probe/probe.h"

#include "core/gate.h"
#include "etcd/keys.h"
#include "probe/members.h"
#include "probe/metrics.h"
#include "probe/routes.h"
#include "util/caller.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ROUNDS 4
/* A round that took this long, with its wait for metrics, leaves too little time to act on it. */
#define MAX_ROUND_MS 2500
/* A member that stays silent must not make each round a slow one. */
#define SIGN_OF_LIFE_MS (SLOW_REPLY_MS / 2)

struct probe {
    struct dfg_session *session;
    int64_t started_at;
    Dfg__RangeRequest read;
    struct dfg_call (*calls)[PROBE_CALLS];
    struct dfg_page *pages;
    bool given_up[DFG_MAX_MEMBERS];       /* It gave no status in an earlier round. */
    bool read_timed_out[DFG_MAX_MEMBERS]; /* Later rounds skip only its read. */
    bool searched;                        /* Other URLs have been tried. */
};

static void start_call(struct probe *probe, size_t index, enum dfg_probe_call kind)
{
    static const enum dfg_rpc rpcs[] = { DFG_RPC_MEMBER_LIST, DFG_RPC_STATUS, DFG_RPC_RANGE };
    const struct dfg_member *member = &probe->session->cluster->members[index];
    struct dfg_call *call = &probe->calls[index][kind];

    if (call->url || probe->given_up[index] || !member->url[0] ||
        (member->learner && kind != STATUS) || (probe->read_timed_out[index] && kind == READ))
        return;
    *call =
        dfg_call_to(probe->session, member->url, rpcs[kind], kind == READ ? &probe->read : NULL);
    dfg_call_start(probe->session, call);
}

/* --min-available goes on without a member that is down, but not while one is frozen. So we must be
 * sure that it is down: a reply may have been lost, or it may have come back since. */
static bool may_be_excused(const struct probe *probe, size_t index)
{
    const struct dfg_member *member = &probe->session->cluster->members[index];

    return probe->session->settings->min_available != DFG_UNKNOWN && probe->given_up[index] &&
           member->seen.health == DEFRAG_UNREACHABLE && member->url[0] && !member->learner;
}

/* Without a login, which would hang on a frozen member. */
static void ask_for_sign_of_life(struct probe *probe, size_t index)
{
    struct dfg_session *session = probe->session;
    struct dfg_call *call = &probe->calls[index][LIST];

    *call = dfg_call_to(session, session->cluster->members[index].url, DFG_RPC_MEMBER_LIST, NULL);
    call->anonymous = true;
    if (call->timeout_ms > SIGN_OF_LIFE_MS)
        call->timeout_ms = SIGN_OF_LIFE_MS;
    dfg_call_start(session, call);
}

/* Returns whether there was one. The next round then calls that member in full. */
static bool read_sign_of_life(struct probe *probe, size_t index)
{
    struct dfg_call *call = &probe->calls[index][LIST];
    bool alive = call->url && (call->reply || dfg_fault_ended_by_etcd(call->fault));

    dfg_call_drop(probe->session, call);
    if (alive) {
        probe->given_up[index] = false;
        /* Should no round be left, what we know of it may be as old as the whole probe. */
        probe->session->probed_at = probe->started_at;
    }
    return alive;
}

/* The leader, or before we know it, the first voter. */
static size_t usual_lister(const struct dfg_cluster *cluster)
{
    const struct dfg_member *chosen = NULL;

    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->url[0] && (!chosen || member->id == cluster->leader))
            chosen = member;
    return chosen ? (size_t)(chosen - cluster->members) : 0;
}

static bool all_replied(const struct probe *probe, size_t lister)
{
    const struct dfg_cluster *cluster = probe->session->cluster;
    const Dfg__Header *list = dfg_reply_header(&probe->calls[lister][LIST]);

    for (size_t i = 0; i < cluster->count; i++)
        for (int kind = 0; kind < PROBE_CALLS; kind++)
            if (probe->calls[i][kind].url && !probe->calls[i][kind].reply)
                return false;
    return list && list->member_id == cluster->members[lister].id &&
           probe->calls[lister][READ].reply;
}

/* One member list is enough while everybody answers promptly. Otherwise each member is asked for
 * its own, which tells a frozen member from an unreachable one. */
static void call_members(struct probe *probe)
{
    struct dfg_session *session = probe->session;
    struct dfg_call *calls = (struct dfg_call *)probe->calls;
    size_t count = session->cluster->count;
    size_t lister = usual_lister(session->cluster);

    for (size_t i = 0; i < count; i++) {
        if (may_be_excused(probe, i))
            ask_for_sign_of_life(probe, i);
        if (i == lister || !session->nearby)
            start_call(probe, i, LIST);
        start_call(probe, i, STATUS);
        start_call(probe, i, READ);
        if (probe->calls[i][STATUS].url)
            dfg_page_ask(session, &probe->pages[i], &session->cluster->members[i]);
    }
    if (session->nearby)
        dfg_await_until(session, calls, count * PROBE_CALLS, session->probed_at + DFG_PROMPT_MS);
    if (!all_replied(probe, lister))
        for (size_t i = 0; i < count; i++)
            start_call(probe, i, LIST);
    dfg_await(session, calls, count * PROBE_CALLS, dfg_probe_cancel_level(session));
}

static void read_member(struct probe *probe, size_t index)
{
    struct dfg_session *session = probe->session;
    struct dfg_member *member = &session->cluster->members[index];
    struct dfg_call *calls = probe->calls[index];
    const char *advice = dfg_connection_advice_on_member(session->connection);

    dfg_member_status_read(session, member, calls);
    if (advice && member->seen.health == DEFRAG_UNREACHABLE)
        member->seen.remedy = advice;
    /* It may come back with another quota. */
    if (!member->seen.answered && member->seen.health != DEFRAG_FROZEN)
        member->quota = DFG_UNKNOWN;
    probe->given_up[index] = !member->seen.answered;
    probe->read_timed_out[index] |=
        member->seen.health != DEFRAG_FROZEN && calls[READ].fault == DFG_FAULT_TIMEOUT;
}

/* Returns whether a member that seems to be down calls for another round. */
static bool read_members(struct probe *probe)
{
    bool in_doubt = false;

    for (size_t i = 0; i < probe->session->cluster->count; i++) {
        if (probe->given_up[i]) {
            in_doubt |= read_sign_of_life(probe, i);
        } else {
            read_member(probe, i);
            in_doubt |= may_be_excused(probe, i);
        }
    }
    return in_doubt;
}

static enum defrag_code check_access(const struct probe *probe, struct defrag_error *err)
{
    const struct dfg_call *refused = NULL;

    for (size_t i = 0; i < probe->session->cluster->count; i++) {
        const struct dfg_call *calls = probe->calls[i];

        if (calls[READ].reply && calls[STATUS].reply)
            return DEFRAG_OK;
        /* An advertised URL may lead to another cluster, whose refusal says nothing of ours. */
        if (!dfg_routes_has_answered(&probe->session->routes, &probe->session->cluster->members[i]))
            continue;
        if (calls[READ].fault == DFG_FAULT_BAD_LOGIN)
            refused = &calls[READ];
        if (dfg_fault_denies_access(calls[STATUS].fault))
            refused = &calls[STATUS];
    }
    return refused ? dfg_fail_access(err, probe->session, refused) : DEFRAG_OK;
}

/* Status carries the alarms. Asking for them would go through raft, and hang without a leader. */
static void read_alarms(struct dfg_cluster *cluster, const Dfg__Status *status)
{
    static const char label[] = "memberID:";

    for (size_t i = 0; i < status->n_errors; i++) {
        const char *text = status->errors[i];
        const char *id = strstr(text, label);
        bool corrupt = strstr(text, "alarm:CORRUPT") != NULL;

        if (corrupt || strstr(text, "alarm:NOSPACE"))
            dfg_cluster_add_alarm(cluster, id ? strtoull(id + strlen(label), NULL, 10) : 0,
                                  corrupt);
    }
}

/* A member that has fallen behind may still list an alarm that is gone. */
static void gather_alarms(const struct probe *probe)
{
    struct dfg_cluster *cluster = probe->session->cluster;
    bool any_answered = false;
    bool any_current = false;

    for (size_t i = 0; i < cluster->count; i++) {
        any_answered |= probe->calls[i][STATUS].reply != NULL;
        any_current |= probe->calls[i][STATUS].reply && probe->calls[i][READ].reply;
    }
    if (any_answered)
        cluster->alarm_count = 0;
    for (size_t i = 0; i < cluster->count; i++)
        if (probe->calls[i][STATUS].reply && (probe->calls[i][READ].reply || !any_current))
            read_alarms(cluster, probe->calls[i][STATUS].reply);
}

/* Gathers what is true of the whole cluster, and returns the most trustworthy member list. */
static const Dfg__MemberList *read_cluster(const struct probe *probe)
{
    struct dfg_cluster *cluster = probe->session->cluster;
    const Dfg__MemberList *list = NULL;
    const Dfg__Range *newest = NULL;
    int best = -1;

    gather_alarms(probe);
    dfg_health_settle(cluster);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct dfg_member *member = &cluster->members[i];
        const struct dfg_call *calls = probe->calls[i];
        const Dfg__Range *range = calls[READ].reply;
        int trust = (member->seen.health == DEFRAG_HEALTHY) * 2 + (member->id == cluster->leader);

        if (range && (!newest || range->header->revision > newest->header->revision))
            newest = range;
        if (calls[LIST].reply && trust > best) {
            list = calls[LIST].reply;
            best = trust;
        }
    }
    dfg_runner_keys_read(cluster, newest, probe->session->world->date(probe->session->world));
    return list;
}

/* Returns whether a member that did not answer has another URL. */
static bool reroute(struct probe *probe)
{
    struct dfg_session *session = probe->session;
    bool missing = false;

    DFG_EACH_MEMBER (member, session->cluster)
        missing |= dfg_member_lacks_route(member);
    if (!missing || probe->searched)
        return false;
    probe->searched = true;

    bool found = dfg_routes_search(session);
    for (size_t i = 0; i < session->cluster->count; i++)
        if (session->cluster->members[i].seen.health == DEFRAG_LAGGING &&
            !session->cluster->members[i].seen.answered)
            probe->given_up[i] = false;
    return found;
}

static bool took_too_long(const struct dfg_session *session)
{
    return dfg_uptime(session) - session->probed_at > MAX_ROUND_MS;
}

static enum defrag_code probe_once(bool *again, struct probe *probe, struct defrag_error *err)
{
    struct dfg_session *session = probe->session;
    size_t count = session->cluster->count;
    int64_t started_at = dfg_uptime(session);

    probe->calls = calloc(count, sizeof(*probe->calls));
    probe->pages = calloc(count, sizeof(*probe->pages));
    if (!probe->calls || !probe->pages) {
        free(probe->calls);
        free(probe->pages);
        return dfg_fail_memory(err);
    }
    /* A reply may describe any moment since its call was sent. */
    session->probed_at = started_at;
    call_members(probe);

    bool in_doubt = read_members(probe);
    bool slow = dfg_uptime(session) - started_at > SLOW_REPLY_MS;
    enum defrag_code code = check_access(probe, err);
    const Dfg__MemberList *list = read_cluster(probe);
    dfg_page_collect_all(session, probe->pages);
    free(probe->pages);
    *again = list && dfg_members_update(session, list);
    for (size_t i = 0; i < count; i++)
        for (int kind = 0; kind < PROBE_CALLS; kind++)
            dfg_call_drop(session, &probe->calls[i][kind]);
    free(probe->calls);

    if (*again) {
        *probe =
            (struct probe){ .session = session, .started_at = started_at, .read = probe->read };
    } else if (code == DEFRAG_OK) {
        *again = reroute(probe);
    }
    *again |= in_doubt || slow || took_too_long(session);
    return code;
}

static bool has_members_to_call(const struct probe *probe)
{
    for (size_t i = 0; i < probe->session->cluster->count; i++)
        if (!probe->given_up[i])
            return true;
    return false;
}

enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err)
{
    struct probe probe = { .session = session,
                           .started_at = dfg_uptime(session),
                           .read = dfg_runner_keys_request() };
    bool again = true;

    /* A peer that is up and did not answer is behind a firewall, and each call would time out. */
    for (size_t i = 0; i < session->cluster->count; i++)
        probe.given_up[i] = session->cluster->members[i].seen.health == DEFRAG_CONNECTED &&
                            session->cluster->members[i].url[0];
    for (int round = 0; again && round < MAX_ROUNDS && has_members_to_call(&probe); round++)
        if (probe_once(&again, &probe, err) != DEFRAG_OK)
            return err->code;
    DFG_EACH_MEMBER (member, session->cluster)
        if (member->started && !member->unseen && !member->url[0])
            dfg_routes_explain(&session->routes, session->cluster, member);
    return DEFRAG_OK;
}

/* Calls every endpoint once, and waits for the first answer. */

static bool etcd_answered(const struct dfg_call *call)
{
    return call->done && call->fault != DFG_FAULT_UNSENT && call->fault != DFG_FAULT_TIMEOUT &&
           call->fault != DFG_FAULT_UNCERTAIN;
}

static bool await_answer(struct dfg_world *world, const struct dfg_call *calls, size_t count,
                         const struct defrag_cancel *cancel, bool patient)
{
    int64_t prompt_until = world->now(world) + DFG_PING_PROMPT_MS;

    while (dfg_cancel_level_of(cancel) == DFG_NOT_CANCELLED) {
        int64_t now = world->now(world);
        size_t done = 0;

        for (size_t i = 0; i < count; i++) {
            if (etcd_answered(&calls[i]))
                return true;
            done += calls[i].done;
        }
        if (done == count || (!patient && now >= prompt_until))
            return now < prompt_until;
        world->wait(world, now + DFG_TICK_MS);
    }
    return true;
}

static void explain_silence(struct defrag_error *err, const struct dfg_call *first, size_t count)
{
    dfg_fail(err, DEFRAG_EFAILED, "no endpoint could be used: %s: %s", first->url,
             first->done ? first->cause : "no answer yet");
    if (count > 1)
        dfg_append(err->message, sizeof(err->message), "; and %zu more", count - 1);
    dfg_hint(err, "Check that etcd is running, and that the endpoints are its client URLs.");
}

bool dfg_ping(struct dfg_world *world, const struct dfg_connection *connection, int64_t timeout_ms,
              const struct defrag_cancel *cancel, bool patient, struct defrag_error *err)
{
    struct dfg_call *calls = calloc(connection->count, sizeof(*calls));

    if (!calls)
        return true; /* Let the sweep find out. */
    for (size_t i = 0; i < connection->count; i++) {
        calls[i] = (struct dfg_call){ .rpc = DFG_RPC_MEMBER_LIST,
                                      .url = connection->endpoints[i].url,
                                      .timeout_ms = timeout_ms,
                                      .anonymous = true,
                                      .started_at = world->now(world) };
        world->start(world, &calls[i]);
    }

    bool answered = await_answer(world, calls, connection->count, cancel, patient);
    if (!answered)
        explain_silence(err, calls, connection->count);
    for (size_t i = 0; i < connection->count; i++) {
        if (!calls[i].done)
            world->abandon(world, &calls[i]);
        if (calls[i].reply)
            protobuf_c_message_free_unpacked(calls[i].reply, NULL);
    }
    free(calls);
    return answered;
}
