#include "etcd/look.h"

#include "core/health.h"
#include "etcd/members.h"

#include <stdlib.h>
#include <string.h>

/* An answer this much later than the others may describe another moment. */
#define SLOW DFG_SECOND
#define MAX_ROUNDS 4
/* Far above any real file, and far enough below 2^63 that sums of sizes cannot overflow. */
#define MAX_DB_SIZE (INT64_C(1) << 50)

enum question { LIST, STATUS, READ, QUESTIONS };

struct look {
    struct dfg_session *session;
    Pb__RangeRequest read;
    struct dfg_call (*calls)[QUESTIONS];
    bool given_up[DFG_MAX_MEMBERS]; /* It has had its timeout in an earlier round. */
    bool behind[DFG_MAX_MEMBERS];   /* So has a read through it. It may yet freeze. */
    bool searched;
};

#define BLAME(seen, state, ...)                                                                    \
    ((seen)->health = (state), dfg_format((seen)->problem, sizeof((seen)->problem), __VA_ARGS__))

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
}

static bool came_from(struct dfg_session *session, const struct dfg_member *member,
                      struct dfg_call calls[QUESTIONS])
{
    bool genuine = true;

    for (int question = 0; question < QUESTIONS; question++)
        if (calls[question].reply)
            genuine &= dfg_routes_witness(session, member->url, dfg_reply_header(&calls[question]),
                                          member->id);
    for (int question = 0; question < QUESTIONS && !genuine; question++)
        dfg_call_drop(session, &calls[question]);
    return genuine;
}

/* With a token that it has not yet applied, a frozen member answers nothing but strangers. */
static bool answers_strangers(struct dfg_session *session, const struct dfg_member *member)
{
    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_MEMBER_LIST, NULL);

    call.anonymous = true;
    if (call.timeout_ms > SLOW)
        call.timeout_ms = SLOW;
    return session->connection->user &&
           (!dfg_perform(session, &call) || call.fault >= DFG_FAULT_REFUSED);
}

static void read_silence(struct dfg_session *session, struct dfg_member *member,
                         const struct dfg_call calls[QUESTIONS])
{
    const struct dfg_call *status = &calls[STATUS];
    bool hangs = status->fault == DFG_FAULT_TIMEOUT && !member->learner;

    /* --min-available excuses only a member that shows no sign of life, as a stopped process. */
    if (calls[LIST].reply ||
        (hangs && (calls[LIST].fault != DFG_FAULT_TIMEOUT || answers_strangers(session, member)))) {
        BLAME(&member->seen, DFG_FROZEN,
              "it lists the members but gives no status, as while it is being defragmented");
    } else {
        BLAME(&member->seen, DFG_UNREACHABLE, "%s: %s", member->url, status->cause);
        member->seen.remedy = status->remedy;
    }
}

/* The two known alarms and the lack of a leader concern the whole cluster, and are read apart. */
static bool is_fault(const char *error)
{
    return !strstr(error, "alarm:NOSPACE") && !strstr(error, "alarm:CORRUPT") &&
           !strstr(error, "no leader");
}

static void read_status(struct dfg_member *member, const Pb__Status *status)
{
    struct dfg_sighting *seen = &member->seen;

    seen->health = DFG_HEALTHY;
    seen->answered = true;
    seen->leader = status->leader;
    seen->revision = status->header->revision > 0 ? status->header->revision : 0;
    seen->db_size = status->dbsize;
    if (status->dbsizeinuse > 0)
        seen->in_use = status->dbsizeinuse < status->dbsize ? status->dbsizeinuse : status->dbsize;
    dfg_format(seen->version, sizeof(seen->version), "%s", status->version);
    if (status->dbsizequota != 0)
        member->quota = status->dbsizequota < 0 ? DFG_NO_QUOTA : status->dbsizequota;
    for (size_t i = 0; i < status->n_errors; i++)
        if (is_fault(status->errors[i]))
            BLAME(seen, DFG_FAULTY, "it reports: %s", status->errors[i]);
}

static void read_answers(struct dfg_session *session, struct dfg_member *member,
                         struct dfg_call calls[QUESTIONS])
{
    const Pb__Status *status = calls[STATUS].reply;
    const struct dfg_call *read = &calls[READ];

    if (!status) {
        read_silence(session, member, calls);
        return;
    }
    if (status->dbsize <= 0 || status->dbsize > MAX_DB_SIZE) {
        BLAME(&member->seen, DFG_FAULTY, "it reports a size that cannot be");
        return;
    }
    read_status(member, status);
    if (member->learner || member->seen.health != DFG_HEALTHY)
        return;
    if (calls[LIST].reply && calls[STATUS].ended_at - calls[LIST].ended_at > SLOW)
        BLAME(&member->seen, DFG_FROZEN, "its status came %s late, as after a defragmentation",
              DFG_TIME(calls[STATUS].ended_at - calls[LIST].ended_at));
    else if (!read->url || read->fault == DFG_FAULT_TIMEOUT)
        BLAME(&member->seen, DFG_LAGGING, "a linearizable read through it times out");
    /* etcd checks permission after it has caught up, so a refusal proves as much as a reply. */
    else if (read->fault && read->fault != DFG_FAULT_FORBIDDEN)
        BLAME(&member->seen, DFG_LAGGING, "a linearizable read through it fails: %s", read->cause);
}

static void judge(struct look *look, size_t index)
{
    struct dfg_session *session = look->session;
    struct dfg_member *member = &session->cluster->members[index];
    struct dfg_call *calls = look->calls[index];

    dfg_sighting_clear(&member->seen);
    if (!member->started)
        BLAME(&member->seen, DFG_UNSTARTED, "it was added, and has never started");
    else if (member->remote)
        BLAME(&member->seen, DFG_UNREACHABLE, "the local member cannot tell us of it");
    else if (calls[STATUS].url && came_from(session, member, calls))
        read_answers(session, member, calls);
    else
        member->url[0] = '\0';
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
    if (!look->calls)
        return dfg_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!look->given_up[i] && session->cluster->members[i].url[0])
            ask(look, i);
    dfg_await(session, look->calls[0], count * QUESTIONS, DFG_LEAVE_NOW);
    for (size_t i = 0; i < count; i++)
        if (!look->given_up[i])
            judge(look, i);

    enum defrag_code code = check_access(look, err);
    const Pb__MemberList *list = read_cluster(look);
    *again = list && dfg_members_update(session, list);
    for (size_t i = 0; i < count * QUESTIONS; i++)
        dfg_call_drop(session, look->calls[0] + i);
    free(look->calls);

    if (*again) {
        *look = (struct look){ .session = session, .read = look->read };
    } else if (code == DEFRAG_OK) {
        *again = reroute(look);
        dfg_look_at_metrics(session, DFG_FOR_QUOTA);
    }
    session->looked_at = dfg_uptime(session);
    *again |= session->looked_at - started_at > SLOW;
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
