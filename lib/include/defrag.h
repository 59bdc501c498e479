/* libdefrag gives an etcd cluster its disk space back without hurting it. See libdefrag(3).
 *
 * The library never prints, exits or handles signals. Enumerations keep their values and only
 * grow. Text that it returns is UTF-8 without control characters, except for the newlines that
 * separate the lines of a hint or of a rendered report. */
#ifndef DEFRAG_H
#define DEFRAG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DEFRAG_API __attribute__((visibility("default")))

/* The version of this header. */
#define DEFRAG_VERSION_MAJOR 0
#define DEFRAG_VERSION_MINOR 3
#define DEFRAG_VERSION_PATCH 0
#define DEFRAG_VERSION_AT_LEAST(major, minor, patch)                                               \
    (DEFRAG_VERSION_MAJOR * 1000000 + DEFRAG_VERSION_MINOR * 1000 + DEFRAG_VERSION_PATCH >=        \
     (major)*1000000 + (minor)*1000 + (patch))

/* The versions of the libdefrag and the libcurl in use, such as "1.2.3". */
DEFRAG_API const char *defrag_version(void);
DEFRAG_API const char *defrag_curl_version(void);

/* Errors */

enum defrag_code {
    DEFRAG_OK = 0,
    DEFRAG_EFAILED = 1,   /* A member failed or timed out, or no endpoint could be used. */
    DEFRAG_EINVAL = 2,    /* A bad option, manifest or file. */
    DEFRAG_EDEFERRED = 3, /* Not safe now. Nothing of ours is in flight. */
    DEFRAG_ENOSPACE = 4,  /* The cluster is still read-only. */
    DEFRAG_ECANCELLED = 5,
    DEFRAG_ENOMEM = 6,
};

struct defrag_error {
    enum defrag_code code;
    char message[1024]; /* What failed, and why. */
    char hint[4096];    /* What to do next, or empty. */
};

/* Options. Their names and values are those of the flags in etcd-defrag(1). */

enum defrag_command {
    DEFRAG_STATUS = 1,
    DEFRAG_PLAN = 2,
    DEFRAG_RUN = 4,
    DEFRAG_RECONCILE = 8,
    DEFRAG_HOLD = 16,
};

/* The library owns these, and later releases may add fields at the end. */
struct defrag_option_info {
    const char *name;
    char letter;          /* The short flag, or 0. */
    const char *argument; /* "FILE", or the choices as "a|b". NULL for a boolean. */
    const char *fallback; /* The default, or NULL. */
    const char *group;
    const char *help;
    unsigned commands; /* The sum of the commands that accept it. */
};

struct defrag_options;

/* Returns NULL past the last option. */
DEFRAG_API const struct defrag_option_info *defrag_option_at(size_t index);
/* Returns the defaults, or NULL when out of memory. */
DEFRAG_API struct defrag_options *defrag_options_new(void);
/* Copies the values and the callbacks. Returns NULL when out of memory. */
DEFRAG_API struct defrag_options *defrag_options_copy(const struct defrag_options *options);
DEFRAG_API void defrag_options_free(struct defrag_options *options);
/* Checks and copies the value. "endpoints" and "member" add up. On failure the old value stays. */
DEFRAG_API enum defrag_code defrag_options_set(struct defrag_options *options, const char *name,
                                               const char *value, struct defrag_error *err);
/* Gives the option its default again. Fails only for an unknown name. */
DEFRAG_API enum defrag_code defrag_options_unset(struct defrag_options *options, const char *name,
                                                 struct defrag_error *err);
/* Fills the options that have not been set from ETCD_DEFRAG_*, then ETCDCTL_*. */
DEFRAG_API enum defrag_code defrag_options_read_environment(struct defrag_options *options,
                                                            struct defrag_error *err);
/* Returns the value in force, or NULL. A boolean is "true" or "false". No password is returned. */
DEFRAG_API const char *defrag_options_get(const struct defrag_options *options, const char *name);
/* Whether a user is named without a password, so that the caller can ask for one. */
DEFRAG_API bool defrag_options_need_password(const struct defrag_options *options);

/* Members */

/* A size or time that was not measured. */
#define DEFRAG_UNKNOWN INT64_C(-1)
/* The quota of a member that runs without one. */
#define DEFRAG_NO_QUOTA INT64_MAX

enum defrag_role { DEFRAG_ROLE_FOLLOWER = 0, DEFRAG_ROLE_LEADER = 1, DEFRAG_ROLE_LEARNER = 2 };

enum defrag_health {
    DEFRAG_UNREACHABLE = 0,
    DEFRAG_UNSTARTED = 1, /* It was added to the cluster, and has never run. */
    DEFRAG_FROZEN = 2,    /* It lists the members but gives no status, as while defragmenting. */
    DEFRAG_LEADERLESS = 3,
    DEFRAG_LAGGING = 4,   /* A linearizable read through it fails. */
    DEFRAG_FAULTY = 5,    /* It reports an error. */
    DEFRAG_CONNECTED = 6, /* With "local": a peer that the local member is connected to. */
    DEFRAG_HEALTHY = 7,
};

enum defrag_outcome {
    DEFRAG_PENDING = 0,
    DEFRAG_SKIPPED = 1,
    DEFRAG_DEFRAGMENTED = 2,
    DEFRAG_FAILED = 3,
};

/* What the forecast of a pause rests on. */
enum defrag_basis {
    DEFRAG_BASIS_NONE = 0,
    DEFRAG_BASIS_DEFAULT_RATE = 1,
    DEFRAG_BASIS_OWN_HISTORY = 2, /* This and the next are reserved, and never given. */
    DEFRAG_BASIS_PEER_HISTORY = 3,
    DEFRAG_BASIS_PEER_MEASURED = 4,
    DEFRAG_BASIS_LAST_SWEEP = 5,
};

/* The library owns these, and later releases may add fields at the end. A string is empty, and a
 * number DEFRAG_UNKNOWN, where nothing is known. Sizes are in bytes. */
struct defrag_member {
    uint64_t id;
    const char *name, *url, *version;
    const char *problem;   /* Why it is not healthy. */
    enum defrag_role role; /* Before any handover by this run. */
    enum defrag_health health;
    enum defrag_outcome outcome;
    bool due;                    /* It is pending, and worth defragmenting. */
    int64_t size, in_use, quota; /* As last seen. */
    int64_t size_before, in_use_before, size_after, pause_ms;
    enum defrag_basis forecast_basis;
    int64_t forecast_ms, forecast_low_ms, forecast_high_ms, disk_needed;
};

/* Decisions. These calls do no I/O. */

enum defrag_due {
    DEFRAG_NOT_DUE = 0,
    DEFRAG_DUE_ALL = 1,
    DEFRAG_DUE_FREE_SPACE = 2,
    DEFRAG_DUE_QUOTA_USAGE = 3,
    DEFRAG_DUE_EXPRESSION = 4,
};

/* Says whether the rule in the options makes a member of these sizes due, and why. Fails with
 * DEFRAG_EDEFERRED if the answer depends on a quota that is unknown. */
DEFRAG_API enum defrag_code defrag_rule_evaluate(enum defrag_due *due,
                                                 const struct defrag_options *options, int64_t size,
                                                 int64_t in_use, int64_t quota,
                                                 struct defrag_error *err);

/* A member as the caller describes it. This struct will not grow. */
struct defrag_candidate {
    const char *name; /* Not NULL. */
    enum defrag_role role;
    const void *data; /* For the caller's own use. */
};

/* Sorts into sweep order: followers by name, the leader, then learners, which a sweep skips. */
DEFRAG_API void defrag_order_members(struct defrag_candidate *members, size_t count);

/* Progress */

enum defrag_event_kind {
    DEFRAG_EVENT_STEP = 0, /* A step began or ended. */
    DEFRAG_EVENT_WARNING = 1,
    DEFRAG_EVENT_DETAIL = 2, /* One call to a server. Sent only with the option "verbose". */
    DEFRAG_EVENT_TICK = 3,   /* The step goes on. Sent about ten times a second. */
};

/* The part of a command that an event belongs to. */
enum defrag_step {
    DEFRAG_STEP_OTHER = 0, /* Outside a sweep, such as a call to Kubernetes. */
    DEFRAG_STEP_CONNECT = 1,
    DEFRAG_STEP_PROBE = 2, /* Reading the state of the members, or their database. */
    DEFRAG_STEP_WAIT = 3,  /* For the cluster's health, or for another runner. */
    DEFRAG_STEP_LOCK = 4,  /* Taking or freeing the lock. */
    DEFRAG_STEP_COMPACT = 5,
    DEFRAG_STEP_REFRESH = 6, /* Making etcd measure its sizes again. */
    DEFRAG_STEP_REST = 7,
    DEFRAG_STEP_HAND_OVER = 8,
    DEFRAG_STEP_DEFRAGMENT = 9,
    DEFRAG_STEP_DISARM = 10,
    DEFRAG_STEP_BEFORE_MEMBER = 11,
    DEFRAG_STEP_AFTER_MEMBER = 12,
    DEFRAG_STEP_SNAPSHOT = 13,
};

/* Valid during the callback. Later releases may add fields at the end. */
struct defrag_event {
    enum defrag_event_kind kind;
    const char *text;
    const char *member;  /* Whom it concerns, or NULL. */
    const char *object;  /* "namespace/name" under defrag_reconcile(), or NULL. */
    int64_t elapsed_ms;  /* For a tick: the time in this step so far, */
    int64_t expected_ms; /* and how long the step should take, or 0 when that is unknown. */
    enum defrag_step step;
};

typedef void defrag_observer(void *context, const struct defrag_event *event);

DEFRAG_API void defrag_options_observe(struct defrag_options *options, defrag_observer *observer,
                                       void *context);

/* Hooks: calls before and after each member of a run, as to drain it and to put it back. */

enum defrag_hook_outcome {
    DEFRAG_HOOK_PENDING = 0, /* In the call before the member. */
    DEFRAG_HOOK_UNTOUCHED = 1,
    DEFRAG_HOOK_DEFRAGMENTED = 2,
    DEFRAG_HOOK_FAILED = 3,
    DEFRAG_HOOK_UNKNOWN = 4, /* The member may still be frozen. */
};

/* Valid during the hook. Later releases may add fields at the end. */
struct defrag_hook_call {
    uint64_t cluster_id;
    const struct defrag_member *member;
    enum defrag_hook_outcome outcome;
};

/* Runs on the sweep's thread. To refuse the member, or to fail after it, a hook returns false and
 * may put the cause in err->message. */
typedef bool defrag_hook(void *context, const struct defrag_hook_call *call,
                         struct defrag_error *err);

/* Either may be NULL. Whenever before was called, after follows, unless a second request to cancel
 * comes first. */
DEFRAG_API void defrag_options_hook(struct defrag_options *options, defrag_hook *before,
                                    defrag_hook *after, void *context);
/* Sleeps inside a hook, while it renews the lock and sends ticks. A slow hook calls it at least
 * once a second; 0 is allowed. Returns false once the hook should give up, because "hook-timeout"
 * has passed or the run is cancelled. */
DEFRAG_API bool defrag_hook_wait(const struct defrag_hook_call *call, int64_t milliseconds);

/* Cancelling */

struct defrag_cancel;

DEFRAG_API struct defrag_cancel *defrag_cancel_new(void);
DEFRAG_API void defrag_cancel_free(struct defrag_cancel *cancel);
/* The first request lets the member in flight finish, and the second leaves at once.
 * Safe from a signal handler and from any thread. */
DEFRAG_API void defrag_cancel_request(struct defrag_cancel *cancel);
/* The handle must outlive every call that is given these options. */
DEFRAG_API void defrag_options_cancel_by(struct defrag_options *options,
                                         const struct defrag_cancel *cancel);

/* Commands. On failure too, *report says what happened; it is NULL only when out of memory. */

struct defrag_report;

DEFRAG_API enum defrag_code defrag_status(struct defrag_report **report,
                                          const struct defrag_options *options,
                                          struct defrag_error *err);
DEFRAG_API enum defrag_code defrag_plan(struct defrag_report **report,
                                        const struct defrag_options *options,
                                        struct defrag_error *err);
DEFRAG_API enum defrag_code defrag_run(struct defrag_report **report,
                                       const struct defrag_options *options,
                                       struct defrag_error *err);
/* Keeps every runner off the cluster for the option "for", or with "release" ends that. */
DEFRAG_API enum defrag_code defrag_hold(struct defrag_report **report,
                                        const struct defrag_options *options,
                                        struct defrag_error *err);
/* Whether "watch" was set, and not just read from a variable. */
DEFRAG_API bool defrag_options_select_watch(const struct defrag_options *options);
/* Guards one cluster until it is cancelled, and then returns DEFRAG_OK. Only bad input ends it
 * sooner. The observer is told of each run, on the caller's thread. */
DEFRAG_API enum defrag_code defrag_watch(const struct defrag_options *options,
                                         struct defrag_error *err);
/* Calls the observer from several threads, but one call at a time. */
DEFRAG_API enum defrag_code defrag_reconcile(const struct defrag_options *options,
                                             struct defrag_error *err);

/* Reports */

enum defrag_table {
    DEFRAG_SUMMARY = 0, /* One row. */
    DEFRAG_MEMBERS = 1, /* In the order of the sweep. */
    DEFRAG_ALARMS = 2,
    DEFRAG_WARNINGS = 3,
    DEFRAG_PREFIXES = 4,       /* With the option "prefixes", largest first. */
    DEFRAG_REWRITTEN_KEYS = 5, /* With the option "prefixes", most often written first. */
    DEFRAG_CONTENTS = 6,       /* The parts of the database's file, if it was read. */
};

/* Members come in the order of the sweep, and live as long as the report. NULL past the last. */
DEFRAG_API const struct defrag_member *defrag_report_member(const struct defrag_report *report,
                                                            size_t index);

/* A report is also a few tables. libdefrag(3) lists the names of their columns. */
DEFRAG_API size_t defrag_report_rows(const struct defrag_report *report, enum defrag_table table);
/* Returns text that lives as long as the report, or NULL where there is none. */
DEFRAG_API const char *defrag_report_text(const struct defrag_report *report,
                                          enum defrag_table table, size_t row, const char *column);
/* Returns false, and leaves *out alone, where the number was not measured. */
DEFRAG_API bool defrag_report_number(int64_t *out, const struct defrag_report *report,
                                     enum defrag_table table, size_t row, const char *column);

enum defrag_format { DEFRAG_JSON = 0, DEFRAG_YAML = 1 };

/* Returns the report as a document, or NULL when out of memory. Release it with free(). */
DEFRAG_API char *defrag_report_render(const struct defrag_report *report,
                                      enum defrag_format format);
DEFRAG_API void defrag_report_free(struct defrag_report *report);

/* Fleets: the status of many clusters that Kubernetes knows */

enum defrag_cluster_state {
    DEFRAG_CLUSTER_UNREACHABLE = 0, /* It did not answer, or we could not get in. */
    DEFRAG_CLUSTER_READ_ONLY = 1,   /* It has the NOSPACE alarm, whatever else is wrong. */
    DEFRAG_CLUSTER_UNHEALTHY = 2,
    DEFRAG_CLUSTER_HEALTHY = 3,
    DEFRAG_CLUSTER_NOT_PROBED = 4, /* Our limit on open files is too low for it. */
};

/* What to do next about a cluster. Treat a value that you do not know as the first. */
enum defrag_next {
    DEFRAG_NEXT_INVESTIGATE = 0,
    DEFRAG_NEXT_NOTHING = 1,
    DEFRAG_NEXT_RUN = 2,
    DEFRAG_NEXT_RUN_ALL = 3,    /* It is near its quota, though the rule makes no member due. */
    DEFRAG_NEXT_MAKE_ROOM = 4,  /* Compact, delete keys or raise the quota. */
    DEFRAG_NEXT_WAIT = 5,       /* For another runner, a snapshot or a compaction. */
    DEFRAG_NEXT_FIX_ACCESS = 6, /* Its credentials are missing, malformed or refused. */
    DEFRAG_NEXT_HELD = 7,       /* No run starts until its hold ends or is released. */
    DEFRAG_NEXT_PUT_BACK = 8,   /* A run has left a member drained. */
};

/* The library owns these, and later releases may add fields at the end. A string is empty, and a
 * number DEFRAG_UNKNOWN, where nothing is known. Sizes are in bytes. */
struct defrag_cluster {
    const char *namespace_name, *name;
    const char *message, *hint; /* The verdict on this cluster. */
    enum defrag_cluster_state state;
    enum defrag_next next;
    bool corrupt;    /* It has the CORRUPT alarm. */
    bool near_quota; /* A member is above 80% of its quota. */
    size_t members, healthy_members;
    int64_t size, quota; /* Of the member that is nearest to its quota, or else the largest. */
    int64_t reclaimable; /* The sum over the members that answered. */
    int64_t last_sweep_at, quota_expected_at; /* Unix seconds, as the columns of those names. */
    bool left_drained;                        /* A run that has ended did not put a member back. */
};

struct defrag_fleet;

/* Whether "all-namespaces" or "selector" was set, and not just read from a variable. */
DEFRAG_API bool defrag_options_select_fleet(const struct defrag_options *options);
/* Calls the observer from several threads, but one call at a time. On failure too, *fleet says
 * what happened; it is NULL only when out of memory. */
DEFRAG_API enum defrag_code defrag_fleet_status(struct defrag_fleet **fleet,
                                                const struct defrag_options *options,
                                                struct defrag_error *err);
/* Clusters come worst first, and live as long as the fleet. NULL past the last. */
DEFRAG_API const struct defrag_cluster *defrag_fleet_cluster(const struct defrag_fleet *fleet,
                                                             size_t index);
/* Returns a document, or NULL when out of memory. Release it with free(). */
DEFRAG_API char *defrag_fleet_render(const struct defrag_fleet *fleet, enum defrag_format format);
DEFRAG_API void defrag_fleet_free(struct defrag_fleet *fleet);

/* Sizes and times as the library's messages write them: "1.5 GiB", "1m30s". */
struct defrag_words {
    char text[32];
};

DEFRAG_API struct defrag_words defrag_size_words(int64_t bytes);
DEFRAG_API struct defrag_words defrag_time_words(int64_t milliseconds);

#ifdef __cplusplus
}
#endif

#endif
