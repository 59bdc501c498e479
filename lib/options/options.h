/* The options, typed. option_table.c ties each field to its name. */
#ifndef DFG_OPTIONS_H
#define DFG_OPTIONS_H

#include "core/rule.h"
#include "util/error.h"
#include "util/event.h"

#define DFG_MAX_OPTIONS 64

/* Later entries beat earlier ones. */
enum dfg_source { DFG_DEFAULT, DFG_FROM_ETCDCTL, DFG_FROM_VARIABLE, DFG_FROM_FLAG };

/* Strings are NULL, and numbers DFG_UNKNOWN, where neither given nor defaulted. Lists are joined
 * by commas. Durations are in milliseconds.
 *
 * The strings belong to the handle from defrag_options_new(). Inside the library, copy the
 * struct by assignment to change some fields for one sweep, and do not free the copy. */
struct defrag_options {
    const char *endpoints, *cacert, *cert, *key;
    const char *user; /* "name" or "name:password" */
    const char *password, *password_file;
    const char *tls_server_name, *transport, *preset, *host_root;
    bool insecure_skip_tls_verify;
    int64_t dial_timeout, command_timeout;

    struct dfg_rule rule;
    const char *filename, *members;
    bool local;
    int64_t quota;

    int64_t wait, defrag_timeout, deadline, max_pause;
    int64_t wait_between_defrags; /* DFG_UNKNOWN is "auto". */

    int64_t min_available, keep_revisions;
    int64_t compact_at_most; /* The revision that a saved plan showed, or 0. It has no flag. */
    bool move_leader, lock, auto_disalarm, compaction, allow_unsafe_version;
    double disalarm_threshold;

    const char *output, *metrics_file;
    bool quiet, detailed_exitcode, prefixes;

    const char *kubeconfig, *context, *namespace_name, *cluster_name, *selector, *metrics_listen;
    bool record, all_namespaces, watch, cozystack;
    int64_t ttl, history_limit, jobs;

    bool sizes_only; /* For the reconciler's frequent plans: read nothing about the history. */
    struct dfg_caller caller;

    unsigned ignored_variables; /* A bit for each row of variables.c that is set. */

    char *given[DFG_MAX_OPTIONS];
    enum dfg_source source[DFG_MAX_OPTIONS];
};

enum dfg_source dfg_option_source(const struct defrag_options *options, const char *name);

/* On a copy: leaves the option out of the commands that we suggest. */
void dfg_options_forget(struct defrag_options *options, const char *name);

/* Whether endpoints, a preset or any credential was given. Timeouts do not count. */
bool dfg_options_name_a_cluster(const struct defrag_options *options);
/* The strongest source among those options. */
enum dfg_source dfg_options_cluster_source(const struct defrag_options *options);

/* Refuses options that contradict each other, and flags that belong to another command. */
enum defrag_code dfg_options_check(const struct defrag_options *options,
                                   enum defrag_command command, struct defrag_error *err);

/* Writes "etcd-defrag COMMAND" and the flags that lead to this cluster, without secrets. */
void dfg_options_command_line(char *out, size_t size, const struct defrag_options *options,
                              const char *command);

/* Adds a line to the hint with this command, and the flags that the user gave. */
void dfg_suggest(struct defrag_error *err, const struct defrag_options *options, const char *format,
                 ...) DFG_PRINTF(3, 4);

#endif
