/* Finds the members, and decides each one's health from its replies. */
#include "probe/members.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Gets the member list from the user's endpoints, and keeps the cluster's members up to date. */

#define ENDPOINTS_IN_MESSAGE 3
#define MAX_SUGGESTED_NAME 200

static enum defrag_code advise_on_role(struct defrag_error *err, const char *user)
{
    char name[4 * MAX_SUGGESTED_NAME + 4] = ""; /* Each quote in it takes four bytes. */

    if (!user || strlen(user) > MAX_SUGGESTED_NAME)
        user = "NAME";
    dfg_append_shell_word(name, sizeof(name), user);
    return dfg_hint(err, "Connect as root, or: etcdctl user grant-role%s%s root",
                    *user == '-' ? " --" : "", name);
}

enum defrag_code dfg_fail_access(struct defrag_error *err, const struct dfg_session *session,
                                 const struct dfg_call *call)
{
    const char *user = session->connection->user;

    if (call->fault == DFG_FAULT_FORBIDDEN) {
        dfg_fail(err, DEFRAG_EFAILED, "%s%s lacks the root role, which maintenance needs (%s)",
                 user ? "user " : "the user in our certificate", user ? user : "", call->cause);
        return advise_on_role(err, user);
    }
    if (user) {
        dfg_fail(err, DEFRAG_EFAILED, "cannot log in to %s as %s: %s", call->url, user,
                 call->cause);
        return dfg_hint(err, "Check --user and its password.");
    }
    dfg_fail(err, DEFRAG_EFAILED, "%s has authentication enabled, and we gave no user", call->url);
    return dfg_hint(err,
                    "Give --user root, or a client certificate for a user with the root role.");
}

/* Calls the URL without credentials, for up to a second, and returns whether etcd answered. A login
 * hangs on a frozen member, but such a call does not. Returns false at once if we have no user. */
static bool try_without_login(struct dfg_session *session, const char *url)
{
    struct dfg_call call = dfg_call_to(session, url, DFG_RPC_MEMBER_LIST, NULL);

    call.anonymous = true;
    if (call.timeout_ms > DFG_SECOND)
        call.timeout_ms = DFG_SECOND;
    return session->connection->user &&
           (!dfg_perform(session, &call) || dfg_fault_ended_by_etcd(call.fault));
}

static bool has_same_members(const struct dfg_cluster *cluster, const Dfg__MemberList *list)
{
    DFG_EACH_MEMBER (member, cluster) {
        const Dfg__Member *listed = dfg_find_listed(list, member->id);

        if (!listed || !listed->islearner != !member->learner)
            return false;
    }
    return cluster->count == list->n_members;
}

static void name_members(struct dfg_cluster *cluster, const Dfg__MemberList *list)
{
    bool clashes[DFG_MAX_MEMBERS] = { false };

    DFG_EACH_MEMBER (member, cluster)
        dfg_format(member->name, sizeof(member->name), "%s",
                   dfg_find_listed(list, member->id)->name);
    DFG_EACH_MEMBER (member, cluster)
        DFG_EACH_MEMBER (other, cluster)
            clashes[member - cluster->members] |=
                other != member && (strcmp(member->name, other->name) == 0 ||
                                    strcmp(member->name, other->id_text) == 0);
    DFG_EACH_MEMBER (member, cluster)
        if (!member->name[0] || clashes[member - cluster->members])
            dfg_format(member->name, sizeof(member->name), "%s", member->id_text);
}

static void replace_members(struct dfg_session *session, const Dfg__MemberList *list)
{
    struct dfg_cluster *cluster = session->cluster;

    cluster->count = list->n_members;
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_member *member = &cluster->members[i];

        dfg_member_init(member, list->members[i]->id);
        member->learner = list->members[i]->islearner;
        member->remote = session->routes.local && member->id != session->routes.local;
    }
}

bool dfg_members_update(struct dfg_session *session, const Dfg__MemberList *list)
{
    struct dfg_cluster *cluster = session->cluster;
    bool changed = !has_same_members(cluster, list);
    if (changed && session->membership_fixed) {
        cluster->membership_changed = true;
        DFG_EACH_MEMBER (member, cluster)
            member->gone = !dfg_find_listed(list, member->id);
        return false;
    }
    if (changed)
        replace_members(session, list);
    DFG_EACH_MEMBER (member, cluster) {
        bool started = dfg_find_listed(list, member->id)->n_clienturls > 0;

        changed |= started != member->started;
        member->started = started;
    }
    name_members(cluster, list);
    dfg_routes_learn(&session->routes, cluster, session->connection, list);
    return changed;
}

static void explain_learner(struct dfg_call *call)
{
    if (call->fault != DFG_FAULT_LEARNER)
        return;
    call->remedy = DFG_GIVE_A_VOTER;
    dfg_format(call->cause, sizeof(call->cause), "it is a learner, which cannot list the members");
}

static enum defrag_code fail_unreachable(const struct dfg_session *session,
                                         const struct dfg_call *calls, size_t count,
                                         struct defrag_error *err)
{
    const char *remedy = NULL;

    dfg_fail(err, DEFRAG_EFAILED, "no endpoint could be used:");
    for (size_t i = 0; i < count; i++) {
        if (i < ENDPOINTS_IN_MESSAGE)
            dfg_append(err->message, sizeof(err->message), "%s %s: %s", i ? ";" : "", calls[i].url,
                       calls[i].cause);
        if (!remedy)
            remedy = calls[i].remedy;
    }
    if (count > ENDPOINTS_IN_MESSAGE)
        dfg_append(err->message, sizeof(err->message), "; and %zu more",
                   count - ENDPOINTS_IN_MESSAGE);
    if (!remedy)
        remedy = dfg_connection_advice_if_silent(session->connection);
    return dfg_hint(
        err, "%s",
        remedy ? remedy : "Check that etcd is running, and give its client URL with --endpoints.");
}

static enum defrag_code check_same_cluster(const struct dfg_session *session,
                                           const struct dfg_call *first,
                                           const struct dfg_call *call, struct defrag_error *err)
{
    const Dfg__Header *one = dfg_reply_header(first);
    const Dfg__Header *other = dfg_reply_header(call);

    if (one->cluster_id != other->cluster_id) {
        dfg_fail(err, DEFRAG_EFAILED,
                 "the endpoints belong to two clusters: %s to %" PRIx64 ", and %s to %" PRIx64,
                 first->url, one->cluster_id, call->url, other->cluster_id);
        return dfg_hint(err, "Give the endpoints of one cluster at a time.");
    }
    if (session->settings->local && one->member_id != other->member_id) {
        dfg_fail(err, DEFRAG_EFAILED, "--local takes one member, but %s and %s lead to two",
                 first->url, call->url);
        return dfg_hint(err, "Give only this node's client URL in --endpoints.");
    }
    return DEFRAG_OK;
}

static enum defrag_code fail_discovery(enum dfg_reason *reason, struct dfg_session *session,
                                       const struct dfg_call *calls, size_t count,
                                       struct defrag_error *err)
{
    for (const struct dfg_call *call = calls; call < calls + count; call++) {
        if (dfg_fault_denies_access(call->fault)) {
            *reason = DFG_ACCESS_DENIED;
            return dfg_fail_access(err, session, call);
        }
    }
    for (const struct dfg_call *call = calls; call < calls + count; call++) {
        if (call->fault == DFG_FAULT_TIMEOUT && try_without_login(session, call->url)) {
            *reason = DFG_CLUSTER_NOT_HEALTHY;
            dfg_fail(err, DEFRAG_EDEFERRED,
                     "%s is up, but a login hangs: it is frozen, or has no leader", call->url);
            return dfg_hint(err, "Try again later, or add another member to --endpoints.");
        }
    }
    return fail_unreachable(session, calls, count, err);
}

static enum defrag_code read_answers(enum dfg_reason *reason, struct dfg_session *session,
                                     const struct dfg_call *calls, size_t count,
                                     struct defrag_error *err)
{
    struct dfg_cluster *cluster = session->cluster;
    const struct dfg_call *first = NULL;

    *reason = DFG_UNREACHABLE_CLUSTER;
    for (const struct dfg_call *call = calls; call < calls + count; call++) {
        if (call->reply && !first)
            first = call;
        if (call->reply && check_same_cluster(session, first, call, err) != DEFRAG_OK)
            return err->code;
    }
    if (!first)
        return fail_discovery(reason, session, calls, count, err);
    cluster->id = session->routes.cluster_id = dfg_reply_header(first)->cluster_id;
    dfg_format(cluster->id_text, sizeof(cluster->id_text), "%" PRIx64, cluster->id);
    for (const struct dfg_call *call = calls; call < calls + count; call++) {
        if (call->reply)
            dfg_routes_record_reply(&session->routes, call->url, dfg_reply_header(call), 0);
        else if (!session->connection->alternatives)
            dfg_emit(session->caller, DEFRAG_EVENT_STEP, NULL, "going on without %s: %s", call->url,
                     call->cause);
    }
    session->routes.local = session->settings->local ? dfg_reply_header(first)->member_id : 0;
    dfg_members_update(session, first->reply);
    return DEFRAG_OK;
}

enum defrag_code dfg_members_discover(enum dfg_reason *reason, struct dfg_session *session,
                                      struct defrag_error *err)
{
    const struct dfg_connection *connection = session->connection;
    struct dfg_call calls[DFG_MAX_ENDPOINTS];
    int64_t started_at = dfg_uptime(session);

    dfg_begin(session, NULL, 0, "connecting");
    for (size_t i = 0; i < connection->count; i++) {
        dfg_routes_add(&session->routes, &connection->endpoints[i])->given = true;
        calls[i] = dfg_call_to(session, connection->endpoints[i].url, DFG_RPC_MEMBER_LIST, NULL);
        dfg_call_start(session, &calls[i]);
    }
    dfg_await(session, calls, connection->count, DFG_CANCEL_GRACEFUL);
    session->nearby = dfg_uptime(session) - started_at < DFG_PROMPT_MS;
    for (size_t i = 0; i < connection->count; i++)
        explain_learner(&calls[i]);

    enum defrag_code code = read_answers(reason, session, calls, connection->count, err);
    for (size_t i = 0; i < connection->count; i++)
        dfg_call_drop(session, &calls[i]);
    return code;
}

/* Decides a member's health from its replies to one round of a probe. */

/* Far above any real file, and far enough below 2^63 that sums of sizes cannot overflow. */
#define MAX_DB_SIZE (INT64_C(1) << 50)

#define SET_UNHEALTHY(seen, state, ...)                                                            \
    ((seen)->health = (state), dfg_format((seen)->problem, sizeof((seen)->problem), __VA_ARGS__))

static bool verify_sender(struct dfg_session *session, const struct dfg_member *member,
                          struct dfg_call calls[PROBE_CALLS])
{
    bool genuine = true;

    for (int kind = 0; kind < PROBE_CALLS; kind++)
        if (calls[kind].reply)
            genuine &= dfg_routes_record_reply(&session->routes, member->url,
                                               dfg_reply_header(&calls[kind]), member->id);
    for (int kind = 0; kind < PROBE_CALLS && !genuine; kind++)
        dfg_call_drop(session, &calls[kind]);
    return genuine;
}

static void read_missing_status(struct dfg_session *session, struct dfg_member *member,
                                const struct dfg_call calls[PROBE_CALLS])
{
    const struct dfg_call *status = &calls[STATUS];
    bool hangs = status->fault == DFG_FAULT_TIMEOUT && !member->learner;

    /* --min-available excuses only a member that shows no sign of life, as a stopped process. */
    if (calls[LIST].reply || (hangs && (calls[LIST].fault != DFG_FAULT_TIMEOUT ||
                                        try_without_login(session, member->url)))) {
        SET_UNHEALTHY(
            &member->seen, DEFRAG_FROZEN,
            "it lists the members but gives no status, as while it is being defragmented");
    } else {
        SET_UNHEALTHY(&member->seen, DEFRAG_UNREACHABLE, "%s: %s", member->url, status->cause);
        member->seen.remedy = status->remedy;
    }
}

/* The two known alarms and the lack of a leader concern the whole cluster, and are read elsewhere.
 */
static bool is_member_error(const char *error)
{
    return !strstr(error, "alarm:NOSPACE") && !strstr(error, "alarm:CORRUPT") &&
           !strstr(error, "no leader");
}

static void read_status(struct dfg_member *member, const Dfg__Status *status)
{
    struct dfg_member_status *seen = &member->seen;

    seen->health = DEFRAG_HEALTHY;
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
        if (is_member_error(status->errors[i]))
            SET_UNHEALTHY(seen, DEFRAG_FAULTY, "it reports: %s", status->errors[i]);
}

static void read_round(struct dfg_session *session, struct dfg_member *member,
                       struct dfg_call calls[PROBE_CALLS])
{
    const Dfg__Status *status = calls[STATUS].reply;
    const struct dfg_call *read = &calls[READ];

    if (!status) {
        read_missing_status(session, member, calls);
        return;
    }
    if (status->dbsize <= 0 || status->dbsize > MAX_DB_SIZE) {
        SET_UNHEALTHY(&member->seen, DEFRAG_FAULTY, "it reports a size that cannot be");
        return;
    }
    read_status(member, status);
    if (member->learner || member->seen.health != DEFRAG_HEALTHY)
        return;
    if (calls[LIST].reply && calls[STATUS].ended_at - calls[LIST].ended_at > SLOW_REPLY_MS)
        SET_UNHEALTHY(&member->seen, DEFRAG_FROZEN,
                      "its status came %s late, as after a defragmentation",
                      DFG_TIME(calls[STATUS].ended_at - calls[LIST].ended_at));
    else if (!read->url || read->fault == DFG_FAULT_TIMEOUT)
        SET_UNHEALTHY(&member->seen, DEFRAG_LAGGING, "a linearizable read through it times out");
    /* etcd checks permission after it has caught up, so a refusal proves as much as a reply. */
    else if (read->fault && read->fault != DFG_FAULT_FORBIDDEN)
        SET_UNHEALTHY(&member->seen, DEFRAG_LAGGING, "a linearizable read through it fails: %s",
                      read->cause);
}

void dfg_member_status_read(struct dfg_session *session, struct dfg_member *member,
                            struct dfg_call calls[PROBE_CALLS])
{
    bool was_frozen = member->seen.health == DEFRAG_FROZEN;

    dfg_member_status_clear(&member->seen);
    if (!member->started)
        SET_UNHEALTHY(&member->seen, DEFRAG_UNSTARTED, "it was added, and has never started");
    else if (calls[STATUS].url && verify_sender(session, member, calls))
        read_round(session, member, calls);
    else
        member->url[0] = '\0';
    member->unseen = member->remote && member->seen.health != DEFRAG_FROZEN && !was_frozen &&
                     !dfg_routes_has_answered(&session->routes, member);
    /* Silence does not show that the pause has ended. A refused connection would. */
    if (was_frozen && member->seen.health == DEFRAG_UNREACHABLE &&
        calls[STATUS].fault == DFG_FAULT_TIMEOUT)
        SET_UNHEALTHY(&member->seen, DEFRAG_FROZEN, "it was frozen, and has given no status since");
}
