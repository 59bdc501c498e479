#include "etcd/probe.h"

#include "core/health.h"
#include "etcd/member_status.h"
#include "etcd/members.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ROUNDS 4
/* A round that took this long, with its wait for metrics, leaves too little time to act on it. */
#define TOO_OLD 2500

struct look {
    struct dfg_session *session;
    Pb__RangeRequest read;
    struct dfg_call (*calls)[QUESTIONS];
    struct dfg_call *pages;         /* Each member's metrics. */
    bool given_up[DFG_MAX_MEMBERS]; /* It has had its timeout in an earlier round. */
    bool behind[DFG_MAX_MEMBERS];   /* So has a read through it. It may yet freeze. */
    bool searched;
};

static void ask(struct look *look, size_t index)
{
    static const enum dfg_rpc rpcs[] = { DFG_RPC_MEMBER_LIST, DFG_RPC_STATUS, DFG_RPC_RANGE };
    const struct dfg_member *member = &look->session->cluster->members[index];
    struct dfg_call *calls = look->calls[index];

    for (int question = 0; question < QUESTIONS; question++) {
        if ((member->learner && question != STATUS) || (look->behind[index] && question == READ))
            continue;
        calls[question] = dfg_call_to(look->session, member->url, rpcs[question],
                                      question == READ ? &look->read : NULL);
        dfg_call_start(look->session, &calls[question]);
    }
    dfg_metrics_ask(look->session, &look->pages[index], member);
}

static void judge(struct look *look, size_t index)
{
    struct dfg_session *session = look->session;
    struct dfg_member *member = &session->cluster->members[index];
    struct dfg_call *calls = look->calls[index];

    dfg_sighting_read(session, member, calls);
    if (!member->seen.answered) {
        /* It may come back with another quota. */
        member->quota = member->seen.health == DFG_FROZEN ? member->quota : DFG_UNKNOWN;
        session->metrics_read[index] = false;
    }
    look->given_up[index] = !member->seen.answered;
    look->behind[index] |=
        member->seen.health != DFG_FROZEN && calls[READ].fault == DFG_FAULT_TIMEOUT;
}

static enum defrag_code check_access(const struct look *look, struct defrag_error *err)
{
    const struct dfg_call *refused = NULL;

    for (size_t i = 0; i < look->session->cluster->count; i++) {
        const struct dfg_call *calls = look->calls[i];

        if (calls[READ].reply && calls[STATUS].reply)
            return DEFRAG_OK;
        /* An advertised URL may lead to another cluster, whose refusal says nothing of ours. */
        if (!dfg_routes_has_answered(look->session, &look->session->cluster->members[i]))
            continue;
        if (calls[READ].fault == DFG_FAULT_BAD_LOGIN)
            refused = &calls[READ];
        if (calls[STATUS].fault == DFG_FAULT_BAD_LOGIN ||
            calls[STATUS].fault == DFG_FAULT_FORBIDDEN)
            refused = &calls[STATUS];
    }
    return refused ? dfg_fail_access(err, look->session, refused) : DEFRAG_OK;
}

/* Status carries the alarms. Asking for them would go through raft, and hang without a leader. */
static void read_alarms(struct dfg_cluster *cluster, const Pb__Status *status)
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
static void gather_alarms(const struct look *look)
{
    struct dfg_cluster *cluster = look->session->cluster;
    bool any_answered = false;
    bool any_current = false;

    for (size_t i = 0; i < cluster->count; i++) {
        any_answered |= look->calls[i][STATUS].reply != NULL;
        any_current |= look->calls[i][STATUS].reply && look->calls[i][READ].reply;
    }
    if (any_answered)
        cluster->alarm_count = 0;
    for (size_t i = 0; i < cluster->count; i++)
        if (look->calls[i][STATUS].reply && (look->calls[i][READ].reply || !any_current))
            read_alarms(cluster, look->calls[i][STATUS].reply);
}

/* Gathers what is true of the whole cluster, and returns the member list most worth believing. */
static const Pb__MemberList *read_cluster(const struct look *look)
{
    struct dfg_cluster *cluster = look->session->cluster;
    const Pb__MemberList *list = NULL;
    const Pb__Range *newest = NULL;
    int best = -1;

    gather_alarms(look);
    dfg_health_settle(cluster);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct dfg_member *member = &cluster->members[i];
        const struct dfg_call *calls = look->calls[i];
        const Pb__Range *range = calls[READ].reply;
        int trust = (member->seen.health == DFG_HEALTHY) * 2 + (member->id == cluster->leader);

        if (range && (!newest || range->header->revision > newest->header->revision))
            newest = range;
        if (calls[LIST].reply && trust > best) {
            list = calls[LIST].reply;
            best = trust;
        }
    }
    dfg_markers_read(cluster, newest);
    return list;
}

/* Returns whether a member that did not answer has another URL. */
static bool reroute(struct look *look)
{
    struct dfg_session *session = look->session;
    bool missing = false;

    DFG_EACH_MEMBER (member, session->cluster)
        missing |= member->seen.health == DFG_UNREACHABLE && !member->remote;
    if (!missing || look->searched)
        return false;
    look->searched = true;

    bool found = dfg_routes_search(session);
    for (size_t i = 0; i < session->cluster->count; i++)
        if (session->cluster->members[i].seen.health == DFG_LAGGING &&
            !session->cluster->members[i].seen.answered)
            look->given_up[i] = false;
    return found;
}

static enum defrag_code look_once(bool *again, struct look *look, struct defrag_error *err)
{
    struct dfg_session *session = look->session;
    size_t count = session->cluster->count;
    int64_t started_at = dfg_uptime(session);

    look->calls = calloc(count, sizeof(*look->calls));
    look->pages = calloc(count, sizeof(*look->pages));
    if (!look->calls || !look->pages) {
        free(look->calls);
        free(look->pages);
        return dfg_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++)
        if (!look->given_up[i] && session->cluster->members[i].url[0])
            ask(look, i);
    dfg_await(session, (struct dfg_call *)look->calls, count * QUESTIONS,
              dfg_look_ends_at(session));
    for (size_t i = 0; i < count; i++)
        if (!look->given_up[i])
            judge(look, i);

    bool slow = dfg_uptime(session) - started_at > SLOW;
    enum defrag_code code = check_access(look, err);
    const Pb__MemberList *list = read_cluster(look);
    dfg_metrics_collect(session, look->pages);
    free(look->pages);
    *again = list && dfg_members_update(session, list);
    for (size_t i = 0; i < count; i++)
        for (int question = 0; question < QUESTIONS; question++)
            dfg_call_drop(session, &look->calls[i][question]);
    free(look->calls);

    if (*again) {
        *look = (struct look){ .session = session, .read = look->read };
    } else if (code == DEFRAG_OK) {
        *again = reroute(look);
    }
    /* An answer may tell of any moment since its question left. */
    session->looked_at = started_at;
    *again |= slow || dfg_uptime(session) - started_at > TOO_OLD;
    return code;
}

static bool is_anyone_left(const struct look *look)
{
    for (size_t i = 0; i < look->session->cluster->count; i++)
        if (!look->given_up[i])
            return true;
    return false;
}

enum defrag_code dfg_look(struct dfg_session *session, struct defrag_error *err)
{
    struct look look = { .session = session, .read = dfg_markers_request() };
    bool again = true;

    for (int round = 0; again && round < MAX_ROUNDS && is_anyone_left(&look); round++)
        if (look_once(&again, &look, err) != DEFRAG_OK)
            return err->code;
    DFG_EACH_MEMBER (member, session->cluster)
        if (member->started && !member->remote && !member->url[0])
            dfg_routes_explain(session, member);
    return DEFRAG_OK;
}
