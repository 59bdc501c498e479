/* The table of options. A new flag is a row here and a field in settings.h. */
#include "options/table.h"

#include "util/text.h"

#include <string.h>

#define FIELD(type, name) DFG_OPTION_##type, offsetof(struct defrag_options, name)

/* status and plan take the flags of run, so that one line can be tried and then carried out. */
#define ONE_CLUSTER (DEFRAG_STATUS | DEFRAG_PLAN | DEFRAG_RUN)
#define ANY (ONE_CLUSTER | DEFRAG_RECONCILE)
#define EVERY (ANY | DEFRAG_HOLD)
#define MANY_CLUSTERS (DEFRAG_STATUS | DEFRAG_RECONCILE)
#define DAEMON (DEFRAG_RUN | DEFRAG_RECONCILE)
#define REACH (DFG_TRAIT_CLUSTER | DFG_TRAIT_REPEAT)
#define ETCDCTL DFG_TRAIT_ETCDCTL
#define REPEAT DFG_TRAIT_REPEAT
#define RULE (DFG_TRAIT_RULE | DFG_TRAIT_LATE_DEFAULT)
#define SINGLE DFG_TRAIT_SINGLE
#define LATE DFG_TRAIT_LATE_DEFAULT

/* clang-format off */
const struct dfg_option dfg_option_table[] = {
    { { "endpoints", 0, "URLS", "127.0.0.1:2379", "Connect",
        "Client URLs, separated by commas; one is enough", EVERY },
      FIELD(ENDPOINTS, connection.endpoints), REACH | ETCDCTL | LATE },
    { { "discovery-srv", 'd', "DOMAIN", NULL, "Connect",
        "Find the endpoints in this domain's SRV records", EVERY },
      FIELD(HOST, connection.discovery_srv), REACH | ETCDCTL | DFG_TRAIT_MAY_BE_EMPTY },
    { { "discovery-srv-name", 0, "NAME", NULL, "Connect",
        "Append -NAME to the service in those records", EVERY },
      FIELD(TEXT, connection.discovery_srv_name), REPEAT | ETCDCTL | DFG_TRAIT_MAY_BE_EMPTY },
    { { "insecure-discovery", 0, NULL, "true", "Connect",
        "When false, need TLS and the domain in certificates", EVERY },
      FIELD(BOOLEAN, connection.insecure_discovery), REPEAT | ETCDCTL },
    { { "cacert", 0, "FILE", NULL, "Connect", "Trust only this CA", EVERY },
      FIELD(TEXT, connection.cacert), REACH | ETCDCTL },
    { { "cert", 0, "FILE", NULL, "Connect", "Client certificate", EVERY },
      FIELD(TEXT, connection.cert), REACH | ETCDCTL },
    { { "key", 0, "FILE", NULL, "Connect", "Key of the client certificate", EVERY },
      FIELD(TEXT, connection.key), REACH | ETCDCTL },
    { { "user", 0, "NAME[:PASSWORD]", NULL, "Connect", "Log in as this user", EVERY },
      FIELD(SECRET, connection.user), REACH | ETCDCTL },
    { { "password", 0, "PASSWORD", NULL, "Connect", "The user's password", EVERY },
      FIELD(SECRET, connection.password), DFG_TRAIT_CLUSTER | ETCDCTL },
    { { "password-file", 0, "FILE", NULL, "Connect", "Read the password from this file", EVERY },
      FIELD(TEXT, connection.password_file), REACH },
    { { "tls-server-name", 0, "NAME", NULL, "Connect",
        "Expect this name in the servers' certificates", EVERY },
      FIELD(HOST, connection.tls_server_name), REACH },
    { { "insecure-skip-tls-verify", 0, NULL, "false", "Connect",
        "Accept any server certificate", EVERY },
      FIELD(BOOLEAN, connection.insecure_skip_tls_verify), REACH | ETCDCTL },
    { { "dial-timeout", 0, "DURATION", "2s", "Connect", "Time allowed to connect", EVERY },
      FIELD(TIMEOUT, connection.dial_timeout), REPEAT | ETCDCTL },
    { { "command-timeout", 0, "DURATION", "5s", "Connect", "Time allowed for a short call", EVERY },
      FIELD(TIMEOUT, connection.command_timeout), REPEAT | ETCDCTL },
    { { "transport", 0, "auto|gateway|grpc", "auto", "Connect",
        "Speak to the JSON gateway or native gRPC", EVERY },
      FIELD(CHOICE, connection.transport), REPEAT },
    { { "preset", 0, "kubeadm|k3s|rke2|k0s|microk8s|talos|openshift|kops|kubespray", NULL,
        "Connect", "Use this distribution's endpoint and certificates", EVERY },
      FIELD(CHOICE, connection.preset), REACH },
    { { "host-root", 0, "DIR", NULL, "Connect", "Look for a preset's files under here", EVERY },
      FIELD(TEXT, connection.host_root), REPEAT },

    { { "all", 0, NULL, "false", "Choose", "Every voting member is due", ONE_CLUSTER },
      FIELD(BOOLEAN, sweep.rule.all), DFG_TRAIT_RULE | REPEAT },
    { { "free-space-above", 0, "SIZE", "200Mi", "Choose",
        "Due when more than this is reclaimable", ONE_CLUSTER },
      FIELD(SIZE, sweep.rule.free_space_above), RULE | REPEAT },
    { { "quota-usage-above", 0, "PERCENT", NULL, "Choose",
        "Also due above this share of the quota", ONE_CLUSTER },
      FIELD(PERCENT, sweep.rule.quota_usage_above), RULE | REPEAT },
    { { "min-reclaim", 0, "SIZE", "32Mi", "Choose",
        "The least worth reclaiming for --quota-usage-above", ONE_CLUSTER },
      FIELD(SIZE, sweep.rule.min_reclaim), RULE | REPEAT },
    { { "defrag-rule", 0, "EXPR", NULL, "Choose", "Due when this expression holds", ONE_CLUSTER },
      FIELD(EXPRESSION, sweep.rule.expression), RULE | REPEAT },
    { { "filename", 'f', "FILE", NULL, "Choose",
        "Take the rule from this manifest; - is stdin", DEFRAG_PLAN | DEFRAG_RUN },
      FIELD(TEXT, command.filename), RULE | REPEAT },
    { { "member", 0, "NAME", NULL, "Choose",
        "Touch only this member, by name or ID; repeats", ONE_CLUSTER },
      FIELD(NAMES, sweep.members), REPEAT | SINGLE },
    { { "local", 0, NULL, "false", "Choose",
        "Touch only the member behind the endpoint", ONE_CLUSTER },
      FIELD(BOOLEAN, sweep.local), REPEAT | SINGLE },
    { { "etcd-storage-quota-bytes", 0, "SIZE", NULL, "Choose",
        "The quota of members that do not tell theirs", EVERY },
      FIELD(SIZE, sweep.quota), REPEAT },

    { { "wait", 0, "DURATION", "2m", "Pace", "Wait this long for health or the lock", EVERY },
      FIELD(DURATION, sweep.wait), 0 },
    { { "defrag-timeout", 0, "DURATION", "5m", "Pace", "Time allowed for one member", ANY },
      FIELD(TIMEOUT, sweep.defrag_timeout), REPEAT },
    { { "deadline", 0, "DURATION", "30m", "Pace", "Start no member after this long", ANY },
      FIELD(TIMEOUT, sweep.deadline), 0 },
    { { "wait-between-defrags", 0, "DURATION", "auto", "Pace", "Rest between members", ANY },
      FIELD(REST, sweep.wait_between_defrags), REPEAT },
    { { "max-pause", 0, "DURATION", NULL, "Pace",
        "Defer before a member expected to freeze for longer", ANY },
      FIELD(TIMEOUT, sweep.max_pause), REPEAT },

    { { "min-available", 0, "N", NULL, "Safety",
        "Go on with N healthy others, not all and a quorum", ONE_CLUSTER },
      FIELD(COUNT, sweep.min_available), REPEAT },
    { { "move-leader", 0, NULL, "true", "Safety", "The leader hands over first", ANY },
      FIELD(BOOLEAN, sweep.move_leader), REPEAT },
    { { "lock", 0, NULL, "true", "Safety", "Keep other runners out with a lock in etcd", ANY },
      FIELD(BOOLEAN, sweep.lock), REPEAT },
    { { "auto-disalarm", 0, NULL, "true", "Safety",
        "Disarm NOSPACE once every member has room", ANY },
      FIELD(BOOLEAN, sweep.auto_disalarm), REPEAT },
    { { "disalarm-threshold", 0, "SHARE", "0.9", "Safety",
        "A member has room under this share of its quota", ANY },
      FIELD(SHARE, sweep.disalarm_threshold), REPEAT },
    { { "compaction", 0, NULL, "false", "Safety",
        "Discard old revisions first; this cannot be undone", ONE_CLUSTER },
      FIELD(BOOLEAN, sweep.compaction), REPEAT },
    { { "keep-revisions", 0, "N", "1000", "Safety",
        "Revisions that a compaction keeps; 0 under NOSPACE", ANY },
      FIELD(COUNT, sweep.keep_revisions), LATE | REPEAT },
    { { "delete-events", 0, "NAMESPACE", NULL, "Safety", "Under NOSPACE, delete its Kubernetes Events; * is all", DEFRAG_PLAN | DEFRAG_RUN },
      FIELD(NAMESPACE, sweep.delete_events), REPEAT | SINGLE | DFG_TRAIT_FLAG_ONLY },
    { { "snapshot", 0, "PATH", NULL, "Safety",
        "Save a snapshot here before touching anything", ANY },
      FIELD(TEXT, sweep.snapshot), REPEAT | SINGLE },
    { { "data-dir", 0, "DIR", NULL, "Safety",
        "The local member's data, to check its free disk", ANY },
      FIELD(TEXT, sweep.data_dir), REPEAT | SINGLE },
    { { "allow-unsafe-version", 0, NULL, "false", "Safety",
        "Go on with a release that a defragmentation can corrupt", ANY },
      FIELD(BOOLEAN, sweep.allow_unsafe_version), REPEAT },

    { { "drain", 0, NULL, "false", "Hooks",
        "With --local, lead this node's clients to a peer", ONE_CLUSTER },
      FIELD(BOOLEAN, sweep.hooks.drain), REPEAT | SINGLE },
    { { "before-member", 0, "COMMAND", NULL, "Hooks",
        "Run this before each member, as to drain it", ANY },
      FIELD(TEXT, sweep.hooks.before_command), REPEAT | DFG_TRAIT_MAY_BE_EMPTY },
    { { "after-member", 0, "COMMAND", NULL, "Hooks",
        "Run this after each member, as to put it back", ANY },
      FIELD(TEXT, sweep.hooks.after_command), REPEAT | DFG_TRAIT_MAY_BE_EMPTY },
    { { "hook-timeout", 0, "DURATION", "1m", "Hooks", "Time allowed for each of the two", ANY },
      FIELD(TIMEOUT, sweep.hooks.timeout), REPEAT },

    { { "for", 0, "DURATION", NULL, "Hold", "Keep every runner off for this long", DEFRAG_HOLD },
      FIELD(TIMEOUT, hold.length), 0 },
    { { "reason", 0, "TEXT", NULL, "Hold", "Tell whoever finds the hold why", DEFRAG_HOLD },
      FIELD(TEXT, hold.reason), 0 },
    { { "release", 0, NULL, "false", "Hold", "End the hold now", DEFRAG_HOLD },
      FIELD(BOOLEAN, hold.release), 0 },

    { { "output", 'o', "table|json|yaml", "table", "Output",
        "Format of the result", ONE_CLUSTER | DEFRAG_HOLD },
      FIELD(CHOICE, command.output), 0 },
    { { "quiet", 'q', NULL, "false", "Output", "Show no progress", EVERY },
      FIELD(BOOLEAN, command.quiet), 0 },
    { { "verbose", 'v', NULL, "false", "Output", "Show every call to a server", EVERY },
      FIELD(BOOLEAN, caller.verbose), 0 },
    { { "detailed-exitcode", 0, NULL, "false", "Output",
        "Exit 5 when work is due or a quota is over 80% used", ONE_CLUSTER },
      FIELD(BOOLEAN, command.detailed_exitcode), 0 },
    { { "metrics-file", 0, "FILE", NULL, "Output",
        "Write a run's outcome for Prometheus", ONE_CLUSTER },
      FIELD(TEXT, command.metrics_file), 0 },
    { { "prefixes", 0, NULL, "false", "Output",
        "status: show the key prefixes that fill the store", DEFRAG_STATUS },
      FIELD(BOOLEAN, command.prefixes), SINGLE },
    { { "under", 0, "PREFIX", NULL, "Output",
        "With --prefixes: look deeper, under this prefix", DEFRAG_STATUS },
      FIELD(TEXT, command.under), SINGLE },

    { { "offline", 0, "PATH", NULL, "Output", "status: read this snapshot, db file or data folder", DEFRAG_STATUS },
      FIELD(TEXT, command.offline), SINGLE },
    { { "advice", 0, "flags|chart", "flags", "Output", "Name flags in advice, or the Helm chart's values", ANY },
      FIELD(CHOICE, command.advice), 0 },

    { { "kubeconfig", 0, "FILE", NULL, "Kubernetes", "Use this kubeconfig", EVERY },
      FIELD(TEXT, kube.kubeconfig), REPEAT },
    { { "context", 0, "NAME", NULL, "Kubernetes", "Use this context", EVERY },
      FIELD(TEXT, kube.context), REPEAT },
    { { "namespace", 'n', "NAME", NULL, "Kubernetes", "Use this namespace", EVERY },
      FIELD(TEXT, kube.namespace_name), REPEAT },
    { { "cluster-name", 0, "NAME", NULL, "Kubernetes", "The cluster's name in Kubernetes", EVERY },
      FIELD(TEXT, kube.cluster_name), REPEAT | SINGLE },
    { { "record", 0, NULL, "false", "Kubernetes", "Store a run as an EtcdDefrag", ONE_CLUSTER },
      FIELD(BOOLEAN, command.record), 0 },
    { { "ttl", 0, "DURATION", NULL, "Kubernetes", "Delete records this long after", ONE_CLUSTER },
      FIELD(DURATION, command.ttl), 0 },
    { { "history-limit", 0, "N", "10", "Kubernetes", "Keep this many records", ONE_CLUSTER },
      FIELD(COUNT, command.history_limit), 0 },
    { { "all-namespaces", 'A', NULL, "false", "Kubernetes",
        "status, reconcile: take in every namespace", MANY_CLUSTERS },
      FIELD(BOOLEAN, kube.all_namespaces), 0 },
    { { "selector", 'l', "LABELS", NULL, "Kubernetes",
        "status, reconcile: only objects with these labels", MANY_CLUSTERS },
      FIELD(TEXT, kube.selector), 0 },
    { { "cozystack", 0, NULL, "false", "Kubernetes",
        "reconcile: serve Cozystack's EtcdClusters too", DEFRAG_RECONCILE },
      FIELD(BOOLEAN, controller.cozystack), 0 },
    { { "jobs", 0, "N", "4", "Kubernetes", "reconcile: clusters side by side", DEFRAG_RECONCILE },
      FIELD(JOBS, controller.jobs), 0 },

    { { "watch", 0, NULL, "false", "Watch", "Keep running; run then guards against NOSPACE", DAEMON },
      FIELD(BOOLEAN, controller.watch), 0 },
    { { "probe-interval", 0, "DURATION", "5m", "Watch",
        "Probe each cluster this often; 30s for run", DAEMON },
      FIELD(DURATION, controller.probe_interval), 0 },
    { { "metrics-listen", 0, "ADDRESS", NULL, "Watch", "Serve /metrics and /healthz here", DAEMON },
      FIELD(TEXT, controller.metrics_listen), 0 },
    { { "schedule", 0, "CRON", NULL, "Watch", "run: also sweep at these times", DEFRAG_RUN },
      FIELD(TEXT, controller.schedule), DFG_TRAIT_MAY_BE_EMPTY },
    { { "time-zone", 0, "ZONE", "UTC", "Watch", "run: the zone of --schedule", DEFRAG_RUN },
      FIELD(TEXT, controller.time_zone), LATE | DFG_TRAIT_MAY_BE_EMPTY },
};
/* clang-format on */

const size_t dfg_option_count = DFG_COUNT(dfg_option_table);

_Static_assert(DFG_COUNT(dfg_option_table) <= DFG_MAX_OPTIONS, "raise DFG_MAX_OPTIONS");

const struct defrag_option_info *defrag_option_at(size_t index)
{
    return index < dfg_option_count ? &dfg_option_table[index].info : NULL;
}

const struct dfg_option *dfg_option_find(const char *name)
{
    for (size_t i = 0; i < dfg_option_count; i++)
        if (strcmp(dfg_option_table[i].info.name, name) == 0)
            return &dfg_option_table[i];
    return NULL;
}

size_t dfg_option_index(const struct dfg_option *option)
{
    return (size_t)(option - dfg_option_table);
}

bool dfg_option_is_for_one_cluster(const struct dfg_option *option)
{
    return option->traits & (DFG_TRAIT_CLUSTER | DFG_TRAIT_SINGLE);
}
