/* Questions about a cluster's members: their state, order, disk and hooks. */
#include "core/cluster.h"

#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Matches the local data folder to a member, and compares its free disk with the forecast. */

const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, cluster->disk.member);

    return member && cluster->disk.cluster == cluster->id && !member->remote ? member : NULL;
}

static bool is_unclaimed(const struct dfg_disk *disk)
{
    return disk->measured && !disk->member;
}

bool dfg_disk_is_checked(const struct dfg_cluster *cluster)
{
    return dfg_disk_owner(cluster) || is_unclaimed(&cluster->disk);
}

bool dfg_disk_may_hold(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    return member == dfg_disk_owner(cluster) || (is_unclaimed(&cluster->disk) && !member->remote);
}

bool dfg_disk_can_sync(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    return member == dfg_disk_owner(cluster) && !cluster->disk.closed;
}

const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_disk_may_hold(cluster, member) && member->record.outcome == DEFRAG_PENDING &&
            member->record.forecast.disk_needed > cluster->disk.free)
            return member;
    return NULL;
}

/* Questions about a cluster and its members. */

/* etcd counts a request's cost against the quota, and one commit can add several pages. */
#define WRITE_MARGIN (256 * DFG_KIB)

void dfg_member_status_clear(struct dfg_member_status *seen)
{
    *seen = (struct dfg_member_status){
        .db_size = DFG_UNKNOWN,
        .in_use = DFG_UNKNOWN,
        .revision = DFG_UNKNOWN,
    };
}

void dfg_member_init(struct dfg_member *member, uint64_t id)
{
    *member = (struct dfg_member){
        .id = id,
        .quota = DFG_UNKNOWN,
        .record = { .size_before = DFG_UNKNOWN,
                    .in_use_before = DFG_UNKNOWN,
                    .size_after = DFG_UNKNOWN,
                    .pause_ms = DFG_UNKNOWN,
                    .finished_at = DFG_UNKNOWN },
    };
    dfg_format(member->id_text, sizeof(member->id_text), "%" PRIx64, id);
    dfg_format(member->name, sizeof(member->name), "%s", member->id_text);
    dfg_member_status_clear(&member->seen);
}

struct dfg_member *dfg_cluster_find(const struct dfg_cluster *cluster, uint64_t id)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->id == id)
            return (struct dfg_member *)member;
    return NULL;
}

const struct dfg_past_defrag *dfg_last_sweep_find(const struct dfg_last_sweep *sweep, uint64_t id)
{
    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->members[i].id == id)
            return &sweep->members[i];
    return NULL;
}

size_t dfg_cluster_voters(const struct dfg_cluster *cluster)
{
    size_t voters = 0;

    DFG_EACH_MEMBER (member, cluster)
        voters += !member->learner;
    return voters;
}

void dfg_cluster_add_alarm(struct dfg_cluster *cluster, uint64_t member, bool corrupt)
{
    const struct dfg_member *known = dfg_cluster_find(cluster, member);

    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (cluster->alarms[i].member == member && cluster->alarms[i].corrupt == corrupt)
            return;
    if (cluster->alarm_count == DFG_MAX_ALARMS && !corrupt)
        return;
    cluster->alarm_count += cluster->alarm_count < DFG_MAX_ALARMS;

    struct dfg_alarm *alarm = &cluster->alarms[cluster->alarm_count - 1];
    alarm->member = member;
    alarm->corrupt = corrupt;
    if (known)
        memcpy(alarm->name, known->name, sizeof(alarm->name));
    else
        dfg_format(alarm->name, sizeof(alarm->name), "%" PRIx64 " (removed)", member);
}

static const struct dfg_alarm *find_alarm(const struct dfg_cluster *cluster, bool corrupt)
{
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (cluster->alarms[i].corrupt == corrupt)
            return &cluster->alarms[i];
    return NULL;
}

bool dfg_cluster_answered(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->seen.answered)
            return true;
    return false;
}

bool dfg_cluster_nospace(const struct dfg_cluster *cluster)
{
    return find_alarm(cluster, false) != NULL;
}

const struct dfg_alarm *dfg_cluster_corrupt(const struct dfg_cluster *cluster)
{
    return find_alarm(cluster, true);
}

bool dfg_member_at_quota(const struct dfg_member *member)
{
    return member->seen.answered && dfg_member_has_quota(member) &&
           member->seen.db_size >= member->quota - WRITE_MARGIN;
}

bool dfg_cluster_full(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_member_at_quota(member))
            return true;
    return dfg_cluster_nospace(cluster);
}

const char *dfg_member_role(const struct dfg_member *member)
{
    return member->learner ? "learner" : member->record.was_leader ? "leader" : "follower";
}

bool dfg_member_reclaimed(int64_t *bytes, const struct dfg_member *member)
{
    if (member->record.size_before == DFG_UNKNOWN || member->record.size_after == DFG_UNKNOWN)
        return false;
    *bytes = member->record.size_before - member->record.size_after;
    return true;
}

bool dfg_cluster_reclaimed(int64_t *bytes, const struct dfg_cluster *cluster)
{
    bool measured = false;
    int64_t sum = 0;

    DFG_EACH_MEMBER (member, cluster) {
        int64_t reclaimed = 0;

        measured |= dfg_member_reclaimed(&reclaimed, member);
        sum += reclaimed;
    }
    if (measured)
        *bytes = sum;
    return measured;
}

int64_t dfg_member_in_use(const struct dfg_member *member)
{
    return member->seen.in_use == DFG_UNKNOWN ? member->seen.db_size : member->seen.in_use;
}

bool dfg_member_has_quota(const struct dfg_member *member)
{
    return member->quota != DFG_UNKNOWN && member->quota != DFG_NO_QUOTA;
}

bool dfg_member_lacks_route(const struct dfg_member *member)
{
    return member->seen.health == DEFRAG_UNREACHABLE ||
           (member->seen.health == DEFRAG_CONNECTED && !member->url[0]);
}

static bool is_word(const char *text, const char *word, size_t length)
{
    return strlen(text) == length && strncmp(text, word, length) == 0;
}

/* etcdctl prints IDs in hex in its tables, and in decimal in JSON and alarms. */
bool dfg_member_is_called(const struct dfg_member *member, const char *word, size_t length)
{
    char decimal[24];

    dfg_format(decimal, sizeof(decimal), "%" PRIu64, member->id);
    if (is_word(member->name, word, length) || is_word(decimal, word, length))
        return true;
    if (length > 2 && strncasecmp(word, "0x", 2) == 0) {
        word += 2;
        length -= 2;
    }
    for (; length > 1 && *word == '0'; length--)
        word++;
    return strlen(member->id_text) == length && strncasecmp(member->id_text, word, length) == 0;
}

const char *dfg_health_name(enum defrag_health health)
{
    static const char *const names[] = {
        [DEFRAG_UNREACHABLE] = "unreachable", [DEFRAG_UNSTARTED] = "unstarted",
        [DEFRAG_FROZEN] = "frozen",           [DEFRAG_LEADERLESS] = "leaderless",
        [DEFRAG_LAGGING] = "lagging",         [DEFRAG_FAULTY] = "faulty",
        [DEFRAG_CONNECTED] = "connected",     [DEFRAG_HEALTHY] = "healthy",
    };

    return names[health];
}

const char *dfg_outcome_name(enum defrag_outcome outcome)
{
    static const char *const names[] = {
        [DEFRAG_PENDING] = "Pending",
        [DEFRAG_SKIPPED] = "Skipped",
        [DEFRAG_DEFRAGMENTED] = "Defragmented",
        [DEFRAG_FAILED] = "Failed",
    };

    return names[outcome];
}

const char *dfg_basis_name(enum defrag_basis basis)
{
    static const char *const names[] = {
        [DEFRAG_BASIS_NONE] = "",
        [DEFRAG_BASIS_DEFAULT_RATE] = "DefaultRate",
        [DEFRAG_BASIS_OWN_HISTORY] = "OwnHistory",
        [DEFRAG_BASIS_PEER_HISTORY] = "PeerHistory",
        [DEFRAG_BASIS_PEER_MEASURED] = "PeerMeasured",
        [DEFRAG_BASIS_LAST_SWEEP] = "LastSweep",
    };

    return names[basis];
}

/* Sorts members into sweep order: a cluster's, or those that a program describes. */

static int rank_of(enum defrag_role role)
{
    return role == DEFRAG_ROLE_LEARNER ? 3 : role == DEFRAG_ROLE_LEADER ? 2 : 1;
}

static int by_role_and_name(const void *left, const void *right)
{
    const struct defrag_candidate *one = left;
    const struct defrag_candidate *other = right;
    int difference = rank_of(one->role) - rank_of(other->role);

    return difference ? difference : strcmp(one->name, other->name);
}

void defrag_order_members(struct defrag_candidate *members, size_t count)
{
    if (count > 1)
        qsort(members, count, sizeof(*members), by_role_and_name);
}

/* A member that has been touched keeps its place, whatever its role is now. */
static int by_past_then_role(const void *left, const void *right)
{
    const struct dfg_member *one = ((const struct defrag_candidate *)left)->data;
    const struct dfg_member *other = ((const struct defrag_candidate *)right)->data;

    if (one->record.order == other->record.order)
        return by_role_and_name(left, right);
    if (!one->record.order || !other->record.order)
        return one->record.order ? -1 : 1;
    return one->record.order - other->record.order;
}

static void sort_members(const struct dfg_member *order[DFG_MAX_MEMBERS],
                         const struct dfg_cluster *cluster, int (*by)(const void *, const void *))
{
    struct defrag_candidate sorted[DFG_MAX_MEMBERS];
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster) {
        enum defrag_role role = member->learner                 ? DEFRAG_ROLE_LEARNER
                                : member->id == cluster->leader ? DEFRAG_ROLE_LEADER
                                                                : DEFRAG_ROLE_FOLLOWER;

        sorted[count++] = (struct defrag_candidate){ member->name, role, member };
    }
    qsort(sorted, count, sizeof(*sorted), by);
    for (size_t i = 0; i < count; i++)
        order[i] = sorted[i].data;
}

void dfg_cluster_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                       const struct dfg_cluster *cluster)
{
    sort_members(order, cluster, by_past_then_role);
}

void dfg_cluster_usual_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                             const struct dfg_cluster *cluster)
{
    sort_members(order, cluster, by_role_and_name);
}

const struct dfg_member *dfg_first_healthy_voter(const struct dfg_cluster *cluster)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS] = { 0 };

    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < DFG_MAX_MEMBERS && order[i]; i++)
        if (order[i]->seen.health == DEFRAG_HEALTHY && !order[i]->learner)
            return order[i];
    return NULL;
}

/* Says which hooks there are, which member may be drained, and what the after hook is told. */

bool dfg_has_before_hook(const struct dfg_hook_settings *hooks)
{
    return hooks->before || hooks->before_command;
}

bool dfg_has_after_hook(const struct dfg_hook_settings *hooks)
{
    return hooks->after || hooks->after_command;
}

bool dfg_puts_members_back(const struct dfg_hook_settings *hooks)
{
    return dfg_has_after_hook(hooks) || hooks->drain;
}

const struct dfg_member *dfg_marked_as_drained(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member =
        cluster->drained.present ? dfg_cluster_find(cluster, cluster->drained.member) : NULL;

    return member && !member->gone ? member : NULL;
}

bool dfg_is_out_of_scope(const struct dfg_member *member)
{
    return member->remote || member->record.reason == DFG_NOT_SELECTED;
}

enum defrag_hook_outcome dfg_hook_outcome(const struct dfg_member *member)
{
    if (member->seen.health == DEFRAG_FROZEN)
        return DEFRAG_HOOK_UNKNOWN;
    if (member->record.outcome == DEFRAG_DEFRAGMENTED)
        return DEFRAG_HOOK_DEFRAGMENTED;
    return member->record.outcome == DEFRAG_FAILED ? DEFRAG_HOOK_FAILED : DEFRAG_HOOK_UNTOUCHED;
}
