/* The words of the warnings. Every command gives the same ones for the same cluster. */
#include "report/warnings.h"

#include "core/cluster.h"
#include "core/forecast.h"
#include "core/step.h"
#include "core/versions.h"
#include "options/environment.h"
#include "options/expression.h"
#include "report/obstacles.h"

#include <string.h>

/* kube-controller-manager and kube-scheduler exit when they cannot renew their lease so long. */
#define LEASE_RENEW_DEADLINE (10 * DFG_SECOND)
/* Three failures, ten seconds apart: Kubernetes' default. */
#define USUAL_LIVENESS_PROBE (30 * DFG_SECOND)

/* The kubelet cannot report through an API server whose member is frozen. */
#define NODE_TURNS_UNKNOWN (55 * DFG_SECOND)

#define WARN(advice, ...) dfg_report_warn((advice)->report, (advice)->caller, __VA_ARGS__)

static void warn_of_version(struct dfg_advice *advice, const struct dfg_member *member)
{
    const char *version = member->seen.version;
    struct dfg_etcd_version known = dfg_etcd_version_of(version);

    if (known.bug && !known.only_lacks_sync)
        WARN(advice, "etcd %s %s; %s has the fixes", version, known.bug, known.fixed_in);
    else if (known.bug && !member->remote && !dfg_disk_can_sync(advice->cluster, member))
        WARN(advice,
             "etcd %s %s; %s has the fix, and `run --local` on each node prevents it, with a "
             "preset or --data-dir whose folder it may read",
             version, known.bug, known.fixed_in);
}

static void warn_of_rule(struct dfg_advice *advice)
{
    struct dfg_expression_facts facts = { 0 };
    struct defrag_error err;

    if (advice->options->sweep.rule.expression &&
        dfg_expression_check(&facts, advice->options->sweep.rule.expression, &err) == DEFRAG_OK &&
        facts.warning[0])
        WARN(advice, "%s", facts.warning);
}

void dfg_warn_of_cluster(struct dfg_advice *advice)
{
    const char *version = NULL;
    const char *other = NULL;
    bool quota_unknown = false;

    warn_of_rule(advice);
    DFG_EACH_MEMBER (member, advice->cluster) {
        if (!member->seen.answered)
            continue;
        version = version ? version : member->seen.version;
        other = strcmp(version, member->seen.version) != 0 ? member->seen.version : other;
        quota_unknown |= member->quota == DFG_UNKNOWN;
        warn_of_version(advice, member);
    }
    if (other && !advice->warned_of_mix)
        WARN(advice,
             "the members run mixed versions of etcd, such as %s and %s; if an upgrade is under "
             "way, finish it first",
             version, other);
    advice->warned_of_mix |= other != NULL;
    if (quota_unknown)
        WARN(advice, "the quota is unknown, as neither Status nor /metrics tells it, so nothing is "
                     "judged by it; "
                     "give it with --etcd-storage-quota-bytes");
}

static void warn_of_quota(struct dfg_advice *advice, struct dfg_quota_finding finding)
{
    const struct dfg_member *member = finding.member;

    if (finding.kind == DFG_QUOTA_FINE)
        return;

    bool planned =
        advice->report->command != DEFRAG_RUN && member->record.outcome == DEFRAG_DEFRAGMENTED;
    WARN(advice, "%s %s at %d%% of its quota (%s of %s); at 100%% the cluster turns read-only",
         member->name, planned ? "would still be" : "is", finding.percent,
         DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
}

static void warn_of_alert(struct dfg_advice *advice, const struct dfg_member *member)
{
    if (member)
        WARN(advice,
             "etcd's usual fragmentation alert will keep firing for %s, as under half of its file "
             "is in use (%s of %s)%s",
             member->name, DFG_SIZE(dfg_member_in_use(member)), DFG_SIZE(member->seen.db_size),
             member->record.reason == DFG_BELOW_THRESHOLD
                 ? "; the rule --free-space-above=100Mi takes every member that it fires for"
                 : "");
}

static void warn_of_disk(struct dfg_advice *advice)
{
    const struct dfg_cluster *cluster = advice->cluster;
    const struct dfg_member *owner = dfg_disk_owner(cluster);
    bool matters = advice->options->sweep.data_dir ||
                   dfg_report_count(advice->report, DEFRAG_SKIPPED) < cluster->count;
    char problem[512] = "";

    /* A defragmentation that is running has such a file too. */
    if (owner && cluster->disk.leftovers && owner->seen.health == DEFRAG_HEALTHY)
        WARN(advice,
             "a failed defragmentation left %s in member/snap/db.tmp.* of %s; remove that to get "
             "the disk space back",
             DFG_SIZE(cluster->disk.leftover_bytes), owner->name);
    if (!dfg_disk_is_checked(cluster) && matters &&
        (cluster->disk.member || *cluster->disk.problem)) {
        dfg_append_disk_problem(problem, sizeof(problem), cluster);
        WARN(advice, "the local member's free disk is not checked: %s; --data-dir names its folder",
             problem);
    }
}

static void warn_of_spared(struct dfg_advice *advice, const struct dfg_member *member)
{
    if (member->record.reason == DFG_KILLED_IN_PAUSE)
        WARN(advice,
             "%s is left out, as it restarted before its last defragmentation had ended; the usual "
             "cause is a liveness probe, "
             "or a lack of memory; once that is mended, and any member/snap/db.tmp.* removed, "
             "name it with --member=%s",
             member->name, member->id_text);
    if (member->record.reason == DFG_RECENT_HANDOVER)
        WARN(advice,
             "the leader, %s, is left for a later run: a handover restarts every lease, and those "
             "from the last one, such as Kubernetes' Events, must expire first; --member=%s takes "
             "it now",
             member->name, member->id_text);
}

void dfg_warn_of_members(struct dfg_advice *advice, const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        warn_of_spared(advice, member);
    warn_of_disk(advice);
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_is_failing_learner(member))
            WARN(advice, "the learner %s is %s: %s", member->name,
                 dfg_health_name(member->seen.health), member->seen.problem);
    if (dfg_cluster_nospace(cluster))
        return; /* The verdict has worse news. */
    warn_of_quota(advice, dfg_find_quota_pressure(cluster));
    warn_of_alert(advice, dfg_find_fragmentation_alert(cluster));
}

void dfg_warn_of_history(struct dfg_advice *advice, enum dfg_history_finding finding,
                         int64_t revisions, int64_t keys)
{
    bool nospace = dfg_cluster_nospace(advice->cluster);
    char kept[128];

    /* A routine run that compacts is the remedy, but a rescue is not. */
    if (advice->options->sweep.compaction && !nospace)
        return;
    dfg_format(kept, sizeof(kept),
               "it keeps %lld revisions for %lld key%s, and no defragmentation frees those",
               (long long)revisions, (long long)keys, keys == 1 ? "" : "s");
    switch (finding) {
    case DFG_HISTORY_FINE:
        break;
    case DFG_NOBODY_COMPACTS:
        WARN(advice,
             "nobody seems to compact this cluster: %s; set etcd's --auto-compaction-retention%s",
             kept, nospace ? "" : ", or use run --compaction, which --snapshot=DIR makes undoable");
        break;
    case DFG_API_SERVER_HAS_NOT_COMPACTED:
        WARN(
            advice,
            "the API server has not compacted this cluster yet: %s; it does so every five minutes, "
            "so if it has run for over ten, check its --etcd-compaction-interval",
            kept);
        break;
    case DFG_API_SERVER_KEEPS_TOO_MUCH:
        WARN(advice,
             "the API server should compact this cluster every five minutes, but %s; check its log "
             "and its --etcd-compaction-interval",
             kept);
        break;
    }
}

static void warn_of_idle_compaction(struct dfg_advice *advice)
{
    int64_t revision = advice->cluster->revision;
    int64_t target = dfg_compaction_target(advice->cluster, &advice->options->sweep);

    if (advice->options->sweep.compaction && advice->options->sweep.compact_at_most == 1)
        WARN(advice, "nothing is compacted, because the saved plan showed no compaction");
    else if (advice->options->sweep.compaction && revision > 1 && target <= 1)
        WARN(advice,
             "--compaction discards nothing: the cluster is at revision %lld, and --keep-revisions "
             "is %lld",
             (long long)revision, (long long)(revision - target));
}

void dfg_warn_of_pauses(struct dfg_advice *advice)
{
    const struct dfg_member *longest = NULL;
    char start[512];

    DFG_EACH_MEMBER (member, advice->cluster)
        if (dfg_member_is_due(member) &&
            (!longest || member->record.forecast.pause_ms > longest->record.forecast.pause_ms))
            longest = member;
    if (!longest || advice->judged_pauses)
        return;
    advice->judged_pauses = true;

    int64_t pause = longest->record.forecast.pause_ms;
    dfg_format(start, sizeof(start), "%s may be frozen for about %s, which is longer than",
               longest->name, DFG_TIME(pause));
    if (pause > advice->options->sweep.defrag_timeout)
        WARN(advice, "%s --defrag-timeout (%s)", start,
             DFG_TIME(advice->options->sweep.defrag_timeout));
    if (pause > LEASE_RENEW_DEADLINE)
        WARN(advice, "%s the 10s that Kubernetes controllers have to renew their leases", start);
    if (advice->cluster->fatal_pause) {
        if (pause > advice->cluster->fatal_pause)
            WARN(advice, "%s its liveness probe allows (%s), so it could be killed", start,
                 DFG_TIME(advice->cluster->fatal_pause));
    } else if (advice->cluster->usual_max_pause) {
        if (pause > NODE_TURNS_UNKNOWN)
            WARN(advice,
                 "%s the 55s after which a kubeadm node turns Unknown; at 130s its liveness "
                 "probe has etcd killed",
                 start);
    } else if (pause > USUAL_LIVENESS_PROBE) {
        WARN(advice, "%s a usual liveness probe allows (30s), so it could be killed", start);
    }
}

void dfg_warn_of_sweep(struct dfg_advice *advice)
{
    if (advice->options->sweep.delete_events && !dfg_cluster_nospace(advice->cluster))
        WARN(advice, "--delete-events deletes nothing, since the cluster is not read-only");
    warn_of_idle_compaction(advice);
}

/* Warns of variables that are set but have no effect, and says why. */

void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options)
{
    const struct dfg_ignored_variable *variable = NULL;

    for (size_t i = 0; (variable = dfg_ignored_variable_at(options, i)); i++) {
        if (variable->replacement)
            dfg_report_warn(
                report, &options->caller,
                "%s is ignored, as it belongs to etcdctl's v2 API; set %s or --%s instead",
                variable->name, variable->replacement, variable->option);
        else
            dfg_report_warn(report, &options->caller,
                            "%s has no effect beside --endpoints or --cluster-name",
                            variable->name);
    }
}
