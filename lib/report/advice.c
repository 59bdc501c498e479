/* Words the advice on a cluster that is near its quota or has nothing due, and suggests runs. */
#include "report/advice.h"

#include "core/assess.h"
#include "core/gate.h"
#include "core/turn.h"
#include "core/versions.h"
#include "report/obstacles.h"
#include "report/suggest.h"
#include "util/text.h"
#include "util/units.h"

#include <string.h>

/* Picks a higher quota, and words the setting for each preset's platform. */

#define LARGEST_RECOMMENDED (8 * DFG_GIB)
#define ROOMY_SHARE 0.7

/* The setting is `before`, the quota in that unit, and `after`. */
struct platform {
    const char *preset, *where, *before, *after;
    int64_t unit;
};

static const struct platform platforms[] = {
    { "kubeadm",
      "On each control-plane node in turn, add to etcd's command in "
      "/etc/kubernetes/manifests/etcd.yaml",
      "- --quota-backend-bytes=", "", 1 },
    { "k3s", "On each server in turn, add to /etc/rancher/k3s/config.yaml, and restart k3s",
      "etcd-arg: [quota-backend-bytes=", "]", 1 },
    { "rke2",
      "On each server in turn, add to /etc/rancher/rke2/config.yaml, and restart rke2-server",
      "etcd-arg: [quota-backend-bytes=", "]", 1 },
    { "k0s",
      "On each controller in turn, add to spec.storage.etcd.extraArgs in /etc/k0s/k0s.yaml, and "
      "restart k0s",
      "quota-backend-bytes: \"", "\"", 1 },
    { "microk8s", "Add to /var/snap/microk8s/current/args/etcd, and restart MicroK8s",
      "--quota-backend-bytes=", "", 1 },
    { "talos",
      "On each control-plane node in turn, add to cluster.etcd.extraArgs in the machine "
      "configuration, and reboot",
      "quota-backend-bytes: \"", "\"", 1 },
    { "openshift",
      "OpenShift takes 8 to 32 GiB where its feature EtcdBackendQuota is on, but only while the "
      "cluster is writable",
      "oc patch etcd/cluster --type=merge -p '{\"spec\": {\"backendQuotaGiB\": ", "}}'", DFG_GIB },
    { "kops",
      "Add to spec.etcdClusters[].manager.env with `kops edit cluster`, then update the cluster "
      "and roll its control plane",
      "- {name: ETCD_QUOTA_BACKEND_BYTES, value: \"", "\"}", 1 },
    { "kubespray",
      "On each etcd node in turn, set in /etc/etcd.env, and restart etcd (Kubespray's "
      "etcd_quota_backend_bytes makes it last)",
      "ETCD_QUOTA_BACKEND_BYTES=", "", 1 },
};

static const struct platform *platform_of(const char *preset)
{
    static const struct platform plain = { NULL, "Restart each member in turn with",
                                           "--quota-backend-bytes=", "", 1 };

    for (size_t i = 0; preset && i < DFG_COUNT(platforms); i++)
        if (strcmp(platforms[i].preset, preset) == 0)
            return &platforms[i];
    return &plain;
}

int64_t dfg_roomy_quota(int64_t size, double threshold)
{
    double share = threshold < ROOMY_SHARE ? threshold : ROOMY_SHARE;
    int64_t quota = DFG_MIB;

    while ((double)quota * share < (double)size && quota <= INT64_MAX / 2)
        quota *= 2;
    return quota;
}

void dfg_hint_at_setting_quota(struct defrag_error *why, const char *preset, int64_t quota)
{
    const struct platform *platform = platform_of(preset);

    dfg_hint(why, "%s:", platform->where);
    dfg_hint(why, "  %s%lld%s", platform->before, (long long)(quota - 1) / platform->unit + 1,
             platform->after);
    if (quota > LARGEST_RECOMMENDED)
        dfg_hint(why,
                 "That is more than the %s that etcd recommends, so check the members' memory.",
                 DFG_SIZE(LARGEST_RECOMMENDED));
}

void dfg_say(struct dfg_advice *advice, const char *format, ...)
{
    va_list args;

    advice->why->code = DEFRAG_OK;
    advice->why->hint[0] = '\0';
    va_start(args, format);
    dfg_vformat(advice->why->message, sizeof(advice->why->message), format, args);
    va_end(args);
}

void dfg_say_more(struct dfg_advice *advice, const char *format, ...)
{
    size_t used = strlen(advice->why->message);
    va_list args;

    va_start(args, format);
    dfg_vformat(advice->why->message + used, sizeof(advice->why->message) - used, format, args);
    va_end(args);
}

struct defrag_words dfg_members_words(size_t count)
{
    struct defrag_words words;

    dfg_format(words.text, sizeof(words.text), "%zu member%s", count, count == 1 ? "" : "s");
    return words;
}

void dfg_suggest_run_without(struct dfg_advice *advice, const char *omitted, const char *flags)
{
    const struct dfg_cluster *cluster = advice->cluster;
    size_t voters = dfg_cluster_voters(cluster);
    bool unreached = cluster->loopback_only && dfg_count_available(cluster) < voters;
    const struct defrag_options *options = advice->options;
    char left_out[128];
    char more[128] = "";

    dfg_format(left_out, sizeof(left_out), "%s", omitted);
    if (unreached && !options->sweep.local) {
        dfg_append(more, sizeof(more), " --local");
        dfg_append(left_out, sizeof(left_out), " --member");
    }
    if ((unreached || (options->sweep.local && !dfg_sees_every_voter(cluster))) &&
        dfg_cluster_full(cluster))
        dfg_append(more, sizeof(more), " --lock=false");
    if (options->sweep.min_available == DFG_UNKNOWN && voters > 0 &&
        (voters <= 2 || cluster->peers_unknown))
        dfg_append(more, sizeof(more), " --min-available=%zu", voters - 1);
    dfg_suggest_without(advice->why, options, left_out, "run%s%s", flags, more);
}

void dfg_suggest_run(struct dfg_advice *advice, const char *flags)
{
    dfg_suggest_run_without(advice, "", flags);
}

void dfg_suggest_compaction(struct dfg_advice *advice, const char *more)
{
    bool nospace = dfg_cluster_nospace(advice->cluster);
    bool keeps = !nospace || advice->options->sweep.keep_revisions > 0;
    char flags[192];

    dfg_format(flags, sizeof(flags), "%s --compaction%s%s", nospace ? "" : " --all",
               keeps ? " --keep-revisions=0" : "", more);
    dfg_suggest_run_without(advice, " --delete-events", flags);
}

void dfg_events_flag(char *out, size_t size, struct dfg_remedy remedy)
{
    *out = '\0';
    if (remedy.events_of)
        dfg_format(out, size, " --delete-events=%s", remedy.events_of);
}

static bool has_unsafe_version(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->seen.answered &&
            dfg_etcd_version_of(member->seen.version).unsafe)
            return true;
    return false;
}

void dfg_hint_at_cost(struct dfg_advice *advice)
{
    size_t voters = dfg_cluster_voters(advice->cluster);

    if (has_unsafe_version(advice->cluster) && !advice->options->sweep.allow_unsafe_version)
        dfg_hint(advice->why,
                 "Upgrade etcd first: on this version, run needs --allow-unsafe-version.");
    if (advice->options->sweep.local ||
        (advice->cluster->loopback_only && dfg_count_available(advice->cluster) < voters))
        dfg_hint(advice->why, "Run this on each node, one node at a time:");
    else if (voters == 1)
        dfg_hint(advice->why, "With one member, every client stalls meanwhile. To go ahead:");
    else if (voters == 2)
        dfg_hint(advice->why, "With two members, there is none to spare meanwhile. To go ahead:");
    else
        dfg_hint(advice->why, "This takes one member at a time, and the leader last:");
}

void dfg_suggest_remedy(struct dfg_advice *advice, struct dfg_remedy remedy)
{
    const struct dfg_sweep_settings *settings = &advice->options->sweep;
    bool nospace = dfg_cluster_nospace(advice->cluster);
    const char *disarm = nospace && !settings->auto_disalarm ? " --auto-disalarm" : "";
    char flags[128];

    if (remedy.filling == DFG_FREE_PAGES) {
        dfg_hint_at_cost(advice);
        dfg_suggest_run(advice, nospace ? disarm : " --all");
        return;
    }
    dfg_events_flag(flags, sizeof(flags), remedy);
    dfg_append(flags, sizeof(flags), "%s", disarm);
    dfg_hint(advice->why, "%s old revisions are lost, and watchers that are behind start afresh.",
             remedy.events_of ? "Those Events and all" : "The");
    dfg_hint_at_cost(advice);
    dfg_suggest_compaction(advice, flags);
    if (!settings->snapshot)
        dfg_hint(advice->why, "To be able to undo that, add --snapshot=DIR.");
}

static void name_culprit(struct dfg_advice *advice, const struct dfg_culprit *culprit,
                         int64_t total)
{
    const struct dfg_contents *contents = &advice->report->contents;

    if (culprit->bytes <= 0 || !(*culprit->resource || *culprit->prefix))
        return;
    dfg_say_more(advice, culprit->bytes > total / 2 ? ", mostly" : ", the largest share");
    if (!*culprit->resource)
        dfg_say_more(advice, " under %s", culprit->prefix);
    else if (culprit != &contents->events_culprit)
        dfg_say_more(advice, " %s%s", culprit == &contents->history_culprit ? "of " : "",
                     culprit->resource);
    if (*culprit->namespace_name)
        dfg_say_more(advice, " in namespace %s", culprit->namespace_name);
    /* The API server records a client without a user agent as "unknown". */
    if (*culprit->writer && strcmp(culprit->writer, "unknown") != 0)
        dfg_say_more(advice, ", written by %s", culprit->writer);
}

void dfg_name_filling(struct dfg_advice *advice, enum dfg_filling filling)
{
    const struct dfg_contents *contents = &advice->report->contents;

    if (filling == DFG_HISTORY) {
        dfg_say_more(advice, "history");
        name_culprit(advice, &contents->history_culprit, contents->all.history_bytes);
    } else if (filling == DFG_EVENTS) {
        dfg_say_more(advice, "Events");
        name_culprit(advice, &contents->events_culprit, contents->events.bytes);
    } else if (filling == DFG_LIVE_DATA) {
        dfg_say_more(advice, "live data");
        name_culprit(advice, &contents->live_culprit, contents->all.bytes);
    } else {
        dfg_say_more(advice, "free space");
    }
}

void dfg_advise_on_raising_quota(struct dfg_advice *advice, const struct dfg_member *member,
                                 const char *lead_in)
{
    const struct dfg_sweep_settings *settings = &advice->options->sweep;
    int64_t largest = member->quota;
    char flags[64] = "";

    DFG_EACH_MEMBER (other, advice->cluster)
        largest = other->seen.db_size > largest ? other->seen.db_size : largest;

    int64_t quota = dfg_roomy_quota(largest, settings->disalarm_threshold);
    dfg_hint(advice->why, "%s raise the quota to %s.", lead_in, DFG_SIZE(quota));
    dfg_hint_at_setting_quota(advice->why, advice->report->preset, quota);
    if (!dfg_cluster_nospace(advice->cluster))
        return;
    if (settings->quota > 0)
        dfg_format(flags, sizeof(flags), " --etcd-storage-quota-bytes=%lldMi",
                   (long long)(quota / DFG_MIB));
    dfg_hint(advice->why, "Then disarm the alarm:");
    dfg_suggest_run_without(advice, " --compaction --keep-revisions --delete-events", flags);
}

/* The API server marks these for deletion first, which is a write. */
static bool deleting_takes_a_write(const char *resource)
{
    static const char *const resources[] = { "pods", "namespaces", "persistentvolumes",
                                             "persistentvolumeclaims",
                                             "customresourcedefinitions" };
    size_t length = strcspn(resource, ".");

    for (size_t i = 0; i < DFG_COUNT(resources); i++)
        if (strlen(resources[i]) == length && dfg_starts_with(resource, resources[i]))
            return true;
    return false;
}

static void advise_on_kubectl(struct dfg_advice *advice, const struct dfg_culprit *culprit,
                              int64_t excess)
{
    const char *resource = culprit->resource;
    char command[512] = "kubectl delete";

    dfg_append_shell_word(command, sizeof(command), *resource ? resource : "RESOURCE");
    if (*resource && *culprit->namespace_name) {
        dfg_append(command, sizeof(command), " -n");
        dfg_append_shell_word(command, sizeof(command), culprit->namespace_name);
    }
    dfg_hint(advice->why, "Or delete %s or more with `%s NAME`.", DFG_SIZE(excess), command);
    if (dfg_cluster_nospace(advice->cluster)) {
        dfg_hint(advice->why,
                 "Under NOSPACE that fails for pods, and for objects with finalizers. Then:");
    } else {
        dfg_hint(
            advice->why,
            "The API server compacts every five minutes, and frees the space within ten. Then:");
    }
}

void dfg_advise_on_deleting(struct dfg_advice *advice, struct dfg_remedy remedy)
{
    const struct dfg_contents *contents = &advice->report->contents;
    bool nospace = dfg_cluster_nospace(advice->cluster);
    /* kubectl takes far too long over a store's worth of Events. We delete them, or they expire. */
    bool events =
        contents->events.keys > 0 && strcmp(contents->live_culprit.resource, "events") == 0;
    const struct dfg_culprit *culprit =
        events ? &contents->lasting_culprit : &contents->live_culprit;
    int64_t excess =
        (events ? contents->after.all_events : contents->after.compaction) - remedy.limit;

    if (nospace && deleting_takes_a_write(culprit->resource)) {
        dfg_hint(advice->why, "Kubernetes cannot delete %s until the cluster is writable.",
                 culprit->resource);
        return;
    }
    if (culprit->kubernetes)
        advise_on_kubectl(advice, culprit, excess);
    else
        dfg_hint(advice->why, "Or delete %s or more with `etcdctl del --prefix PREFIX`. Then:",
                 DFG_SIZE(excess));
    if (culprit->kubernetes && !nospace)
        dfg_suggest_run(advice, " --all");
    else
        dfg_suggest_compaction(advice, events && nospace ? " --delete-events=*" : "");
}

static void advise_on_data_in_use(struct dfg_advice *advice, const struct dfg_member *member)
{
    const struct defrag_report *report = advice->report;

    /* What a run has read is out of date once it has done its work. */
    if (!report->has_contents || report->command == DEFRAG_RUN) {
        if (report->kubernetes != DFG_NOT_KUBERNETES)
            dfg_hint(advice->why,
                     "What Kubernetes overwrote or deleted is freed within ten minutes.");
        dfg_hint(advice->why, "See what fills the store:");
        dfg_suggest(advice->why, advice->options, "status --prefixes");
        return;
    }

    struct dfg_remedy remedy =
        dfg_remedy_within(&report->contents, member->quota / 100 * DFG_NEAR_QUOTA_PERCENT);
    dfg_say_more(advice, "; it is filled by ");
    dfg_name_filling(advice, remedy.filling);
    if (remedy.filling == DFG_LIVE_DATA) {
        dfg_advise_on_raising_quota(advice, member, "Either");
        dfg_advise_on_deleting(advice, remedy);
    } else if (remedy.filling == DFG_EVENTS) {
        dfg_hint(advice->why, "Stop their writer. They expire after the API server's --event-ttl, "
                              "an hour by default. Then:");
        dfg_suggest_run(advice, " --all");
    } else {
        dfg_say_more(advice, ", and would take %s without that", DFG_SIZE(remedy.size));
        dfg_suggest_remedy(advice, remedy);
    }
}

void dfg_advise_on_quota(struct dfg_advice *advice, struct dfg_quota_finding finding)
{
    const struct dfg_member *member = finding.member;
    char flags[64] = " --all";

    if (finding.kind == DFG_QUOTA_FINE)
        return;
    dfg_say_more(advice, ", but %s is at %d%% of its quota, with %s to reclaim", member->name,
                 finding.percent,
                 finding.kind == DFG_QUOTA_RECLAIMABLE ? DFG_SIZE(finding.reclaimable) : "little");
    if (dfg_member_at_quota(member))
        dfg_hint(advice->why, "The next writes will raise NOSPACE.");
    if (finding.kind == DFG_QUOTA_IN_USE) {
        advise_on_data_in_use(advice, member);
    } else if (member->learner) {
        dfg_say_more(advice, ", which stays, as etcd does not defragment a learner");
        dfg_hint_at_learner(advice->why, member);
    } else {
        if (member->record.reason == DFG_NOT_SELECTED)
            dfg_append(flags, sizeof(flags), " --member=%s", member->id_text);
        dfg_hint_at_cost(advice);
        dfg_suggest_run(advice, flags);
    }
}

static void advise_on_passed_over(struct dfg_advice *advice, const struct dfg_member *member)
{
    dfg_say_more(advice, ", though %s could give back %s of its %s", member->name,
                 DFG_SIZE(member->seen.db_size - dfg_member_in_use(member)),
                 DFG_SIZE(member->seen.db_size));
    dfg_hint(advice->why, "etcd reuses that space, so shrinking the file is optional.");
    dfg_hint_at_cost(advice);
    dfg_suggest_run(advice, " --all");
}

void dfg_say_nothing_is_due(struct dfg_advice *advice, const char *lead_in)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(advice->cluster);
    const struct dfg_member *passed_over = dfg_find_passed_over(advice->cluster);
    char rule[256];

    int64_t largest = 0;

    DFG_EACH_MEMBER (member, advice->cluster) {
        if (dfg_member_is_spared(member)) {
            dfg_say(advice, "%snothing to do for now: %s is due, but is left out (%s)", lead_in,
                    member->name, dfg_reason_phrase(member->record.reason));
            return;
        }
        largest = member->seen.db_size > largest ? member->seen.db_size : largest;
    }
    dfg_rule_describe(rule, sizeof(rule), &advice->options->sweep.rule, largest);
    dfg_say(advice, "%snothing to do: no %smember is due (the rule: %s)", lead_in,
            advice->options->sweep.members ? "selected voting "
            : advice->options->sweep.local ? "local "
                                           : "",
            rule);
    if (pressure.kind != DFG_QUOTA_FINE)
        dfg_advise_on_quota(advice, pressure);
    else if (passed_over)
        advise_on_passed_over(advice, passed_over);
}
