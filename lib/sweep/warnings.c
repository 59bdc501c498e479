#include "sweep/state.h"

#include "core/forecast.h"
#include "core/release.h"

#include <string.h>

/* kube-controller-manager and kube-scheduler exit when they cannot renew their lease so long. */
#define LEASE_RENEW_DEADLINE (10 * DFG_SECOND)
/* Three failures, ten seconds apart: Kubernetes' default. */
#define USUAL_LIVENESS_PROBE (30 * DFG_SECOND)

#define WARN(state, ...) dfg_report_warn((state)->report, (state)->options, __VA_ARGS__)

static void warn_of_version(struct dfg_state *state, const char *version)
{
    struct dfg_release release = dfg_release_of(version);

    if (release.bug)
        WARN(state, "etcd %s %s; %s has the fixes", version, release.bug, release.fixed_in);
}

static void warn_of_rule(struct dfg_state *state)
{
    struct dfg_expression_facts facts = { 0 };
    struct defrag_error err;

    if (state->options->rule.expression && state->report->warning_count == 0 &&
        dfg_expression_check(&facts, state->options->rule.expression, &err) == DEFRAG_OK &&
        facts.warning[0])
        WARN(state, "%s", facts.warning);
}

void dfg_warn_of_cluster(struct dfg_state *state)
{
    const char *version = NULL;
    const char *other = NULL;
    bool quota_unknown = false;

    warn_of_rule(state);
    DFG_EACH_MEMBER (member, state->cluster) {
        if (!member->seen.answered)
            continue;
        version = version ? version : member->seen.version;
        other = strcmp(version, member->seen.version) != 0 ? member->seen.version : other;
        quota_unknown |= member->quota == DFG_UNKNOWN;
        warn_of_version(state, member->seen.version);
    }
    if (other && !state->warned_of_mix)
        WARN(state,
             "the members run mixed versions of etcd, such as %s and %s; if an upgrade is under "
             "way, finish it first",
             version, other);
    state->warned_of_mix |= other != NULL;
    if (quota_unknown)
        WARN(state, "the quota is unknown, as neither Status nor /metrics tells it, so nothing is "
                    "judged by it; "
                    "give it with --etcd-storage-quota-bytes");
}

static void warn_of_idle_compaction(struct dfg_state *state)
{
    int64_t revision = state->cluster->revision;
    int64_t target = dfg_compaction_target(state->cluster, state->options);

    if (state->options->compaction && revision > 1 && target <= 1)
        WARN(state,
             "--compaction discards nothing: the cluster is at revision %lld, and --keep-revisions "
             "is %lld",
             (long long)revision, (long long)(revision - target));
}

static void warn_of_pauses(struct dfg_state *state)
{
    const struct dfg_member *longest = NULL;
    char start[512];

    DFG_EACH_MEMBER (member, state->cluster)
        if (dfg_member_is_due(member) &&
            (!longest || member->record.forecast.pause_ms > longest->record.forecast.pause_ms))
            longest = member;
    if (!longest)
        return;

    int64_t pause = longest->record.forecast.pause_ms;
    dfg_format(start, sizeof(start), "%s may be frozen for about %s, which is longer than",
               longest->name, DFG_TIME(pause));
    if (pause > state->options->defrag_timeout)
        WARN(state, "%s --defrag-timeout (%s)", start, DFG_TIME(state->options->defrag_timeout));
    if (pause > LEASE_RENEW_DEADLINE)
        WARN(state, "%s the 10s that Kubernetes controllers have to renew their leases", start);
    if (pause > USUAL_LIVENESS_PROBE)
        WARN(state, "%s a usual liveness probe allows (30s), so it could be restarted", start);
}

void dfg_warn_of_sweep(struct dfg_state *state)
{
    warn_of_idle_compaction(state);
    warn_of_pauses(state);
}
