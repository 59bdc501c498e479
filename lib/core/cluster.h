/* A cluster as last seen, and what this run has done to each member. */
#ifndef DFG_CORE_CLUSTER_H
#define DFG_CORE_CLUSTER_H

#include "core/rule.h"
#include "options/settings.h"
#include "util/endpoint.h"

#include <stdbool.h>
#include <stdint.h>

struct dfg_cluster;
struct dfg_member;

/* The data folder on this machine. All zero if there is none to read. */
struct dfg_disk {
    uint64_t member, cluster; /* Whose it is. member is 0 if nothing tells. */
    bool measured;            /* free is known. */
    bool closed;              /* We may not look inside. */
    int64_t free;
    int64_t leftovers, leftover_bytes; /* Of db.tmp files. */
    char problem[512];                 /* Why it could not be read. */
};

/* The member whose data folder was read. NULL if the folder is unreadable, belongs to another
 * cluster or a removed member, or under --local is not that of the member behind the endpoint. */
const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster);
/* True for that member. If nothing tells whose a folder is, it may be any member's. */
bool dfg_disk_may_hold(const struct dfg_cluster *cluster, const struct dfg_member *member);
/* Whether that is true for any member. */
bool dfg_disk_is_checked(const struct dfg_cluster *cluster);
/* Whether we know that we can sync this member's folder. */
bool dfg_disk_can_sync(const struct dfg_cluster *cluster, const struct dfg_member *member);
/* A member that the disk may hold, that is due and needs more than is free. Otherwise NULL. */
const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster);

#define DFG_MAX_MEMBERS 32
#define DFG_MAX_ALARMS 64
#define DFG_NAME_SIZE 256

#define DFG_LOCK_KEY "/etcd-defrag/lock"
#define DFG_INFLIGHT_KEY "/etcd-defrag/inflight"
/* These sort between the other two, so that the read of those brings them along. */
#define DFG_KILLED_KEYS "/etcd-defrag/killed/" /* Followed by a member's ID. */
#define DFG_HANDOVER_KEY "/etcd-defrag/last-handover"
#define DFG_DRAINED_KEY "/etcd-defrag/left-drained"

/* How many Defragment calls a member has received since it started. From its metrics. */
struct dfg_call_count {
    int64_t started_at; /* Unix seconds, or 0 if the count is unknown. */
    int64_t calls;
};

/* One look at a member. */
struct dfg_member_status {
    enum defrag_health health;
    bool answered; /* Status did, so the rest is known. */
    uint64_t leader;
    int64_t db_size, in_use, revision;
    char version[32];
    char problem[512];
    const char *remedy; /* Static text, or NULL. */

    /* From its metrics, so false or zero without them. */
    bool sending_snapshot; /* As for a backup. A defragmentation would not end before that does. */
    bool defragmenting;    /* Its health is then DEFRAG_FROZEN. */
    struct dfg_call_count defrags;
};

struct dfg_forecast {
    enum defrag_basis basis;
    int64_t pause_ms, low_ms, high_ms;
    int64_t disk_needed;
};

/* Numbers are DFG_UNKNOWN until measured. */
struct dfg_record {
    enum defrag_outcome outcome;
    enum dfg_reason reason;
    int order;       /* 1 for the first member touched. 0 if it was not. */
    bool was_leader; /* Before any handover of ours. */
    int64_t size_before, in_use_before, size_after;
    int64_t pause_ms;
    int64_t finished_at; /* Unix seconds. */
    struct dfg_forecast forecast;
    bool awaited;  /* Under --local, a peer that its own runner should find due. */
    bool had_turn; /* Its file has shrunk since, or we have stopped waiting for it. */
};

struct dfg_member {
    uint64_t id;
    char id_text[17];
    char name[DFG_NAME_SIZE]; /* Unique: the hex ID where etcd's is empty or repeated. */
    char url[DFG_URL_SIZE];   /* Where we reach it, or empty. */
    bool learner, started;
    bool gone;               /* Removed since the sweep began. */
    bool remote;             /* Under --local, not the member behind the endpoint. */
    bool unseen;             /* Such a member, if it has not answered us in this run. */
    int64_t quota;           /* May be DFG_UNKNOWN or DFG_NO_QUOTA. */
    bool late_metrics;       /* Its page did not come in time for the last probe. */
    bool killed;             /* It died in its last pause. */
    int64_t killed_revision; /* Of the key that says so, or 0. */
    struct dfg_member_status seen;
    struct dfg_record record;
};

struct dfg_alarm {
    uint64_t member;
    bool corrupt; /* Otherwise NOSPACE. */
    char name[DFG_NAME_SIZE];
};

/* One of our keys, as last read. */
struct dfg_marker {
    bool present;
    int64_t lease, mod_revision;
    uint64_t member; /* Whom the inflight key names, or 0 if that cannot be read. */
    struct dfg_call_count defrags;
    int64_t size; /* The member's file had this size before the call, or 0 if that is unknown. */
    bool broke;   /* The connection broke during the call. */
    int64_t hold_until; /* For a lock key that is a hold: its end by our own clock. Else 0. */
    bool hold_measured; /* That end comes from its lease, not from the holder's clock. */
    char holder[256];
};

/* The sizes that a defragmentation would leave, from a pass over the database's pages. */
struct dfg_foretold {
    bool known;
    int64_t as_is;
    int64_t compacted; /* After a compaction that keeps nothing. */
    int64_t as_asked;  /* After the deletions and the compaction that the settings ask for. */
};

/* A member's most recent defragmentation by a run that held the lock. */
struct dfg_past_defrag {
    uint64_t id;
    int64_t finished_at; /* Unix seconds. */
    int64_t pause_ms;
    int64_t in_use_before, in_use_after;
    int64_t earlier_pause_ms; /* The pause before that one, scaled to the same size. Or 0. */
};

/* The last such run, from the sweep key. */
struct dfg_last_sweep {
    bool present;
    int64_t finished_at;
    char host[DFG_NAME_SIZE];
    size_t count;
    struct dfg_past_defrag members[DFG_MAX_MEMBERS];
};

struct dfg_cluster {
    uint64_t id;
    char id_text[17];
    uint64_t leader; /* 0 when there is none. */
    int64_t revision;
    int64_t date;            /* Of the last probe, in Unix seconds. */
    int64_t usual_max_pause; /* What stands in for --max-pause on this platform, or 0. */
    int64_t fatal_pause;     /* A pause in which its liveness probe kills a member, or 0. */
    int64_t keys_by_metrics; /* As some member last told it there, or 0. */
    size_t count, alarm_count;
    struct dfg_member members[DFG_MAX_MEMBERS];
    struct dfg_alarm alarms[DFG_MAX_ALARMS];
    struct dfg_marker lock, inflight, drained, handover;
    struct dfg_disk disk;
    struct dfg_foretold foretold;
    struct dfg_last_sweep last_sweep;
    bool markers_known;      /* Some member let us read the two. */
    bool loopback_only;      /* All members advertise one loopback URL, as under k0s. */
    bool membership_changed; /* Since the sweep began. members[] is still the old list. */
    bool peers_unknown;      /* Under --local, there are no metrics to show them. */
};

#define DFG_EACH_MEMBER(member, cluster)                                                           \
    for (__typeof__ (&(cluster)->members[0])(member) = (cluster)->members;                         \
         (member) < (cluster)->members + (cluster)->count; (member)++)

/* Starts a member of which nothing has been measured. */
void dfg_member_init(struct dfg_member *member, uint64_t id);
void dfg_member_status_clear(struct dfg_member_status *seen);

/* Returns NULL if there is no such member. */
struct dfg_member *dfg_cluster_find(const struct dfg_cluster *cluster, uint64_t id);
/* Returns NULL if the member was never measured. */
const struct dfg_past_defrag *dfg_last_sweep_find(const struct dfg_last_sweep *sweep, uint64_t id);
size_t dfg_cluster_voters(const struct dfg_cluster *cluster);
/* Ignores an alarm that is already listed. */
void dfg_cluster_add_alarm(struct dfg_cluster *cluster, uint64_t member, bool corrupt);
/* Whether any member answered the last probe. */
bool dfg_cluster_answered(const struct dfg_cluster *cluster);
bool dfg_cluster_nospace(const struct dfg_cluster *cluster);
/* Returns the first CORRUPT alarm, or NULL. */
const struct dfg_alarm *dfg_cluster_corrupt(const struct dfg_cluster *cluster);
/* Whether NOSPACE is raised, or a write of ours could raise it. */
bool dfg_cluster_full(const struct dfg_cluster *cluster);

/* "leader", "follower" or "learner". */
const char *dfg_member_role(const struct dfg_member *member);
/* False unless both sizes were measured. Negative for a file that grew. */
bool dfg_member_reclaimed(int64_t *bytes, const struct dfg_member *member);
/* The sum over the members that were measured. False if there is none. */
bool dfg_cluster_reclaimed(int64_t *bytes, const struct dfg_cluster *cluster);
/* The whole file, on a release too old to tell. */
int64_t dfg_member_in_use(const struct dfg_member *member);
bool dfg_member_has_quota(const struct dfg_member *member);
/* Whether even a small write might not fit. */
bool dfg_member_at_quota(const struct dfg_member *member);
/* Whether it does not answer, and another URL might help. */
bool dfg_member_lacks_route(const struct dfg_member *member);
/* Whether a --member word is this member's name or ID. */
bool dfg_member_is_called(const struct dfg_member *member, const char *word, size_t length);

const char *dfg_health_name(enum defrag_health health);
const char *dfg_outcome_name(enum defrag_outcome outcome);
/* Such as "DefaultRate". */
const char *dfg_basis_name(enum defrag_basis basis);

/* Fills order[] with the members that this run has touched, then the other followers by name, then
 * the leader, then the learners. */
void dfg_cluster_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                       const struct dfg_cluster *cluster);
/* The same, as if this run had touched none. */
void dfg_cluster_usual_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                             const struct dfg_cluster *cluster);
/* The first healthy voter in that order, so a follower if there is one. NULL if there is none. */
const struct dfg_member *dfg_first_healthy_voter(const struct dfg_cluster *cluster);

/* What the hooks mean for a sweep's decisions. A member counts as drained from the start of the
 * hook before it until the hook after it has succeeded, whatever the hooks really do. */

/* A run gives up on a member once the gate has closed after this many drains. */
#define DFG_MAX_DRAINS 3

bool dfg_has_before_hook(const struct dfg_hook_settings *hooks);
bool dfg_has_after_hook(const struct dfg_hook_settings *hooks);
/* By the after hook, or by ending --drain. */
bool dfg_puts_members_back(const struct dfg_hook_settings *hooks);

/* The member that the drained key names, if it is still in the cluster. Otherwise NULL. */
const struct dfg_member *dfg_marked_as_drained(const struct dfg_cluster *cluster);
/* Whether --local or --member keeps this run off the member. Its hooks may belong to its node. */
bool dfg_is_out_of_scope(const struct dfg_member *member);

enum defrag_hook_outcome dfg_hook_outcome(const struct dfg_member *member);

#endif
