/* The typed values of the options, in groups. Code takes only the group that it needs.
 *
 * A string is NULL, and a number DFG_UNKNOWN, if it was not given and has no default. Lists are
 * joined by commas. Durations are in milliseconds. A group borrows its strings, so it can be copied
 * by assignment and is never freed. */
#ifndef DFG_OPTIONS_SETTINGS_H
#define DFG_OPTIONS_SETTINGS_H

#include "defrag.h"
#include "util/units.h"

#define DFG_MAX_UNDER 180
#define DFG_DEFAULT_FREE_SPACE (200 * DFG_MIB)
#define DFG_DEFAULT_MIN_RECLAIM (32 * DFG_MIB)

/* How to reach one etcd cluster, and who we are to it. */
struct dfg_connection_settings {
    const char *endpoints, *cacert, *cert, *key;
    const char *user; /* "name" or "name:password" */
    const char *password, *password_file;
    const char *tls_server_name, *transport, *preset, *host_root;
    const char *discovery_srv, *discovery_srv_name;
    bool insecure_skip_tls_verify, insecure_discovery;
    int64_t dial_timeout, command_timeout;
};

/* Which members are worth a defragmentation. Here a field is zero if it was not given, so a zeroed
 * rule is the default rule. */
struct dfg_rule {
    bool all;
    int64_t free_space_above;
    int64_t quota_usage_above; /* Per cent. */
    int64_t min_reclaim;
    const char *expression; /* Replaces all of the above. */
};

struct dfg_detour;

/* What happens before and after each member: shell commands or the program's functions, and
 * --drain. */
struct dfg_hook_settings {
    const char *before_command, *after_command;
    defrag_hook *before, *after;
    void *context;
    int64_t timeout;
    bool drain;
    struct dfg_detour *detour; /* The simulation's, or NULL for the kernel's. */
};

/* What a saved plan showed. It has no flags, and is zeroed for any other run. */
struct dfg_reviewed {
    uint64_t cluster_id;
    uint64_t member_id;  /* One of its members, where the plan is too old to name its cluster. */
    const char *members; /* No other is defragmented. NULL is no limit. */
    bool rescue;         /* It was made under NOSPACE. */
};

/* What a sweep may do, and at what pace. */
struct dfg_sweep_settings {
    struct dfg_rule rule;
    const char *members;
    bool local;
    int64_t quota;

    int64_t wait, defrag_timeout, deadline, max_pause;
    int64_t wait_between_defrags; /* DFG_UNKNOWN is "auto". */

    int64_t min_available, keep_revisions;
    int64_t compact_at_most; /* The revision that a saved plan showed, or 0. It has no flag. */
    bool move_leader, lock, auto_disalarm, compaction, allow_unsafe_version;
    double disalarm_threshold;
    const char *delete_events;   /* A namespace, or "*". Only a flag sets it. */
    int64_t guard_above;         /* In a run of the guard, its threshold in per cent. Else 0. */
    double guard_growth;         /* And the bytes that it saw the data gain each second. */
    bool metrics_only_for_quota; /* For the status of a fleet. It has no flag. */
    struct dfg_reviewed reviewed;

    /* These three belong to the runner's own machine, so no manifest or Secret may set them. */
    const char *snapshot, *data_dir;
    struct dfg_hook_settings hooks;
};

/* What status, plan and run read before a sweep, and where they put its result. */
struct dfg_command_settings {
    const char *filename, *output, *metrics_file;
    const char *under;   /* Limits `prefixes` to the keys that start with it. */
    const char *offline; /* The file or folder that status reads in place of a cluster. */
    const char *advice;  /* "flags" or "chart": how advice names a setting. */
    bool quiet, detailed_exitcode, prefixes, record;
    int64_t ttl, history_limit;
};

/* What only hold needs. */
struct dfg_hold_settings {
    int64_t length;
    const char *reason;
    bool release;
};

/* Which API server to ask, and about which objects. */
struct dfg_kube_settings {
    const char *kubeconfig, *context, *namespace_name, *cluster_name, *selector;
    bool all_namespaces;
};

/* What only reconcile and the guard need. */
struct dfg_controller_settings {
    bool watch, cozystack;
    int64_t jobs;
    int64_t probe_interval; /* 0 if clusters are probed only for a policy's "when". */
    const char *metrics_listen, *schedule, *time_zone;
};

#endif
