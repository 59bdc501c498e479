/* Decides a member's health from its replies to one round of a probe. */
#include "etcd/member_status.h"

#include "etcd/members.h"

#include <string.h>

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
                                        dfg_try_without_login(session, member->url)))) {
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

static void read_answers(struct dfg_session *session, struct dfg_member *member,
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
        read_answers(session, member, calls);
    else
        member->url[0] = '\0';
    member->unseen = member->remote && member->seen.health != DEFRAG_FROZEN && !was_frozen &&
                     !dfg_routes_has_answered(&session->routes, member);
    /* Silence does not show that the pause has ended. A refused connection would. */
    if (was_frozen && member->seen.health == DEFRAG_UNREACHABLE &&
        calls[STATUS].fault == DFG_FAULT_TIMEOUT)
        SET_UNHEALTHY(&member->seen, DEFRAG_FROZEN, "it was frozen, and has given no status since");
}
