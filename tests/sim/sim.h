/* The real sweep loop against a model cluster, on a simulated clock. One seed fixes all. */
#ifndef SIM_H
#define SIM_H

#include "etcd/world.h"
#include "sweep/sweep.h"
#include "util/caller.h"

#include <ucontext.h>

#define MAX_NODES 8
#define MAX_LEASES 64
#define MAX_REQUESTS 512
#define MAX_FAULTS 6
#define EVENT_COUNT 3
/* Two that may overlap and one that asks for a hold, or else one on each node. The last comes when
 * all is well again. */
#define RUNNERS 7
#define HOLDER (&sim.runners[2])
#define LAST_RUNNER (&sim.runners[RUNNERS - 1])
#define CLUSTER_ID 7
#define NEVER INT64_MAX
#define EPOCH INT64_C(1800000000)
/* The slots of the leases that a scenario may begin with. */
#define HOLD_LEASE 0
#define EVENTS_LEASE 1
#define QUOTA (2 * DFG_GIB)
#define BALANCER "http://balancer:2379"

struct runner;

/* Something that goes on for a while. */
struct spell {
    int64_t since, until;
};

struct node {
    uint64_t id;
    char name[8], url[32];
    bool learner, removed, alarmed;
    int64_t size, in_use;
    int commits_to_fresh; /* Until then in_use is stale. */
    int64_t down_until, lagging_until, frozen_until;
    int64_t ill_since;      /* NEVER while it is well. */
    int64_t frozen_since;   /* NEVER while it is not. */
    struct runner *freezer; /* NULL for somebody else's defragmentation. */
    bool froze_unlocked, disk_full;
    bool died_in_pause; /* In the last one that a runner began. */
    int64_t disk_full_since;
    struct spell snapshot, compaction;
    struct spell copying; /* Somebody's defragmentation that only the metrics show. */
    int64_t started_at, defrags_received;
    bool drained_on_record; /* It is drained, and the drained key said so at the time. */
    int64_t slowness;       /* Added to each of its replies. */
};

struct key {
    int64_t revision, lease; /* It exists if it has a revision. */
    char value[2048];
    const struct runner *writer;
};

struct model {
    struct node nodes[MAX_NODES];
    int count;
    struct node *leader; /* NULL during an election. */
    int64_t leader_since, election_ends;
    int64_t revision, live, history, corrupt_since, changed_at;
    int64_t events[EVENT_COUNT]; /* The bytes of each, which are part of `live`. */
    const char *version;
    bool balanced; /* The members advertise the balancer too. */
    enum { PROMPT_METRICS, NO_METRICS, HANGING_METRICS } metrics;
    unsigned balancer_turn;
    struct key lock, inflight, drained, sweep, handover, killed[MAX_NODES];
    int64_t held_until; /* The end of the longest hold that was written, by the true time. */
    struct {
        int64_t id, ttl, expires;
    } leases[MAX_LEASES];
};

struct request {
    bool used, arrived, applied, reply_lost;
    struct runner *runner;
    struct dfg_call *call; /* NULL once its caller has stopped waiting. */
    enum dfg_rpc rpc;
    struct node *node;
    ProtobufCMessage *message, *reply;
    enum dfg_fault fault;
    int64_t due, times_out; /* due is NEVER while the server holds it. */
    bool answered, unlocked;

    /* For a snapshot. */
    struct spell stream;
    int64_t revision;
    bool stalls, breaks;
};

struct runner {
    struct dfg_world world;
    char name;
    const struct node *node; /* The one that it runs on with --local, or NULL. */
    enum { IDLE, RUNNING, FINISHED } state;
    struct defrag_options options;
    struct defrag_cancel cancel;
    struct defrag_report *report;
    ucontext_t context;
    int64_t wakes_at, suspended_until;
    int64_t clock_error; /* In seconds. */
    bool killed;
    int calls_without_wait;

    /* What the checks remember. */
    int sent[MAX_NODES];
    int64_t started_at, first_sent_at, rest_until;
    bool must_stop, handed_over;
    struct node *draining; /* From the hook before it until the hook after it has succeeded. */
    int64_t drained_at;    /* When the hook before it ended. NEVER once the other has begun. */
    int64_t answered_at;   /* When its last Defragment ended. */
    bool hook_failed, put_back_ill;
    bool asked_for_snapshot, snapshot_failed, touched;
    int64_t snapshot_revision; /* 0 until one is saved. */
    bool saw_contents;
    int64_t read_hold_until;
    unsigned steps_seen; /* A bit for each enum defrag_step. */
};

enum fault_kind {
    CRASH,
    LAG,
    ELECTION,
    FOREIGN_DEFRAG,
    BACKUP,
    SNAPSHOT,
    FOREIGN_COMPACTION,
    QUIET_DEFRAG,
    FULL_DISK,
    CORRUPTION,
    REMOVAL,
    INTERRUPT,
    KILL,
    SUSPEND,
    FAULT_KINDS
};

struct sim {
    uint64_t seed, random;
    bool tracing, failed, calm, hooks;
    bool began_urgent; /* The files were at their quota. */
    int64_t now, latency, pause;
    int lose_one_in;
    /* Kinds of bad luck that come alone. */
    bool delays_defragment, rewrites_inflight, hides_a_pause, spoils_handover, elects_target;
    struct model model;
    struct request requests[MAX_REQUESTS];
    int request_slots;
    struct runner runners[RUNNERS];
    struct fault {
        enum fault_kind kind;
        int64_t at, lasts;
        int victim;
    } faults[MAX_FAULTS];
    struct {
        enum dfg_rpc after; /* The fault strikes the member that gives the last of these answers. */
        int answers_left;
        struct fault fault;
        bool suspends; /* The first runner is suspended at the same moment. */
    } ambush;
    struct {
        bool guards;
        bool punctual;   /* Each node has a runner, and they start together. */
        bool firewalled; /* Each reaches only its own member. */
        bool began_full, had_history;
        bool had_slow_step; /* A stream or a hook that outlasts the wait of the others. */
        const struct node *first_leader;
        int64_t rest_until;
    } turns;
    long defragmentations;
};

extern struct sim sim;

#define EACH_NODE(each)                                                                            \
    for (struct node * (each) = sim.model.nodes; (each) < sim.model.nodes + sim.model.count;       \
         (each)++)                                                                                 \
        if (!(each)->removed)

/* main.c */
int64_t between(int64_t low, int64_t high);
bool one_in(int odds);
void trace(const char *format, ...) DFG_PRINTF(1, 2);
void expect(bool holds, const char *rule);

/* model.c */
bool is_down(const struct node *node);
bool is_frozen(const struct node *node);
bool is_current(const struct node *node);
bool is_on(struct spell spell);
void prolong(struct spell *spell, int64_t ms);
bool has_alarm(void);
bool is_full(void);
int count_voters(void);
void elect(struct node *node);
void freeze(struct node *node, struct runner *freezer, int64_t ms);
void commit(void);
int find_lease(int64_t id); /* Returns its slot, or -1. */
void end_lease(int slot);
void model_advance(void);
int64_t model_next_change(void);

/* server.c: returns false while the member holds the request. */
bool serve(struct request *request);
Dfg__Header header_of(const struct node *node);
ProtobufCMessage *copy_message(const ProtobufCMessage *message);

/* network.c */
void runner_start(struct runner *runner, enum defrag_command command, int64_t at);
void run_until_quiet(void);

/* scenario.c */
void dry_run(void);
void take_turns(void);
void strike(const struct fault *fault);
void spring_ambush(const struct request *answered);
void spoil_handover(const struct request *sent);
void elect_target(const struct request *sent);

/* turns.c */
void plan_turns(struct defrag_options defaults);
void check_turn_on_sending(const struct request *request);
void check_turns_done(bool curable);

/* hooks.c */
void add_hooks(struct runner *runner);
void check_hooks_on_sending(const struct request *request);
void check_hooks_in_result(const struct runner *runner);
void check_none_left_drained(void);

/* snapshots.c: stream_snapshot() returns false until the stream ends. */
bool stream_snapshot(struct request *request);
void check_snapshot_saved(const struct runner *runner);
void check_snapshot_on_sending(const struct request *request);
void check_snapshot_in_result(const struct runner *runner);

/* contents.c */
void add_events(void);
int64_t event_bytes(void);
bool is_pass(const struct request *request);
void tell_contents(const struct request *request);
bool is_event_key(ProtobufCBinaryData key);
void read_events(struct request *request);
void delete_events(struct request *request);
void check_contents_on_sending(const struct request *request);

/* disks.c */
void fill_disk(struct node *node);
const char *choose_data_dir(void);
void read_disk(struct dfg_disk *out, const char *data_dir);
int sync_disk(const char *data_dir);
void check_disk(const struct runner *runner, const struct node *target);

/* holds.c */
void plant_hold(void);
void note_hold_written(void);
void note_hold_in_reply(const struct request *request);
void check_hold_on_sending(const struct request *request);
void check_hold_in_result(const struct runner *runner);

/* events.c */
void observe(void *context, const struct defrag_event *event);

/* checks.c */
bool is_old_news(int64_t since);
int64_t compacts_to(const struct request *request); /* 0 unless it discards history. */
void check_sending(struct request *request);
void check_arrival(const struct request *request);
void check_inflight_cleared(const struct runner *runner);
void check_reply(const struct request *request);
void check_result(const struct runner *runner);

#endif
