/* Writing clusters' metrics in Prometheus's text format, and reading some back. */
#include "report/metrics_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LAST_SUCCESS "etcd_defrag_last_success_timestamp_seconds"
#define DEFERRALS "etcd_defrag_consecutive_deferrals"

struct family {
    const char *name;
    const char *help;
    size_t offset; /* Of its int64_t. */
    bool in_ms;
};

#define OF_CLUSTER(field) .offset = offsetof(struct dfg_cluster_metrics, field)
#define OF_MEMBER(field) .offset = offsetof(struct dfg_member_metrics, field)

static const struct family cluster_families[] = {
    { "etcd_defrag_last_run_timestamp_seconds", "When the last run ended.", OF_CLUSTER(last_run) },
    { LAST_SUCCESS, "When a run last finished its work or found none.", OF_CLUSTER(last_success) },
    { "etcd_defrag_last_run_duration_seconds", "How long the last run took.",
      OF_CLUSTER(duration) },
    { "etcd_defrag_last_run_defragmented_members", "How many members the last run defragmented.",
      OF_CLUSTER(defragmented) },
    { DEFERRALS, "How many runs in a row have been deferred.", OF_CLUSTER(deferrals) },
};

static const struct family member_families[] = {
    { "etcd_defrag_member_pause_seconds", "How long the last run froze the member.",
      OF_MEMBER(pause_ms), .in_ms = true },
    { "etcd_defrag_member_reclaimed_bytes", "By how much the last run shrank the member's file.",
      OF_MEMBER(reclaimed) },
    { "etcd_defrag_member_db_size_bytes", "The size of the member's file after the last run.",
      OF_MEMBER(db_size) },
    { "etcd_defrag_member_db_size_in_use_bytes", "How much of that file is in use.",
      OF_MEMBER(in_use) },
    { "etcd_defrag_member_quota_bytes", "The member's quota.", OF_MEMBER(quota) },
};

static void write_label(FILE *out, const char *name, const char *value)
{
    char clean[DFG_NAME_SIZE];

    /* One byte of broken UTF-8 would make Prometheus drop the whole scrape. */
    dfg_format(clean, sizeof(clean), "%s", value);
    fprintf(out, "%s=\"", name);
    for (const char *c = clean; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', out);
        fputc(*c, out);
    }
    fputc('"', out);
}

/* Closes a stream from open_memstream(), and returns its text or NULL. */
static char *finish(FILE *out, char **text)
{
    bool failed = ferror(out);

    if (fclose(out) == 0 && !failed)
        return *text;
    free(*text);
    return NULL;
}

void dfg_cluster_metrics_forget_run(struct dfg_cluster_metrics *cluster)
{
    cluster->last_run = cluster->duration = DFG_NO_SAMPLE;
    cluster->defragmented = cluster->deferrals = DFG_NO_SAMPLE;
    free(cluster->members);
    cluster->members = NULL;
    cluster->member_count = 0;
}

bool dfg_cluster_metrics_init(struct dfg_cluster_metrics *cluster, const char *namespace_name,
                              const char *cluster_name)
{
    char *labels = NULL;
    size_t size;
    FILE *out = open_memstream(&labels, &size);

    *cluster = (struct dfg_cluster_metrics){ .last_success = DFG_NO_SAMPLE };
    dfg_cluster_metrics_forget_run(cluster);
    if (!out)
        return false;
    /* Plain "cluster" and "namespace" would collide with the labels that Prometheus adds. */
    if (namespace_name) {
        write_label(out, "etcd_namespace", namespace_name);
        fputc(',', out);
    }
    write_label(out, "etcd_cluster", cluster_name);
    cluster->labels = finish(out, &labels);
    return cluster->labels != NULL;
}

void dfg_cluster_metrics_release(struct dfg_cluster_metrics *cluster)
{
    free(cluster->labels);
    free(cluster->members);
}

static int64_t if_measured(int64_t number)
{
    return number < 0 ? DFG_NO_SAMPLE : number;
}

static void measure(struct dfg_member_metrics *out, const struct dfg_member *member)
{
    /* What was seen before a defragmentation says nothing of the file after it. */
    bool touched = member->record.outcome == DEFRAG_DEFRAGMENTED;
    bool current = member->seen.answered && (!touched || member->record.size_after >= 0);

    dfg_format(out->name, sizeof(out->name), "%s", member->name);
    out->outcome = member->record.outcome;
    out->reason = member->record.reason;
    out->db_size = current ? if_measured(member->seen.db_size) : DFG_NO_SAMPLE;
    out->in_use = current ? if_measured(member->seen.in_use) : DFG_NO_SAMPLE;
    out->quota = dfg_member_has_quota(member) ? member->quota : DFG_NO_SAMPLE;
    out->pause_ms = if_measured(member->record.pause_ms);
    if (!dfg_member_reclaimed(&out->reclaimed, member))
        out->reclaimed = DFG_NO_SAMPLE;
}

void dfg_cluster_metrics_update(struct dfg_cluster_metrics *cluster,
                                const struct defrag_report *report)
{
    int64_t earlier_deferrals = cluster->deferrals > 0 ? cluster->deferrals : 0;
    size_t count = report->cluster.count;

    cluster->code = report->result.code;
    cluster->reason = report->reason;
    cluster->last_run = report->completed_at;
    cluster->duration = if_measured(report->completed_at - report->started_at);
    cluster->defragmented = (int64_t)dfg_report_count(report, DEFRAG_DEFRAGMENTED);
    cluster->deferrals = cluster->code == DEFRAG_EDEFERRED ? earlier_deferrals + 1 : 0;
    if (cluster->code == DEFRAG_OK)
        cluster->last_success = report->completed_at;

    free(cluster->members);
    cluster->members = count ? calloc(count, sizeof(*cluster->members)) : NULL;
    cluster->member_count = cluster->members ? count : 0;
    for (size_t i = 0; i < cluster->member_count; i++)
        measure(&cluster->members[i], &report->cluster.members[i]);
}

static const char *run_outcome_name(enum defrag_code code)
{
    switch (code) {
    case DEFRAG_OK:
        return "Succeeded";
    case DEFRAG_EDEFERRED:
        return "Deferred";
    case DEFRAG_ECANCELLED:
        return "Cancelled";
    default:
        return "Failed";
    }
}

/* Leaves the braces open. member may be NULL. */
static void begin_sample(FILE *out, const char *name, const struct dfg_cluster_metrics *cluster,
                         const struct dfg_member_metrics *member)
{
    fprintf(out, "%s{%s", name, cluster->labels);
    if (member) {
        fputc(',', out);
        write_label(out, "member", member->name);
    }
}

static void write_number(FILE *out, const struct family *family,
                         const struct dfg_cluster_metrics *cluster,
                         const struct dfg_member_metrics *member)
{
    const char *owner = member ? (const char *)member : (const char *)cluster;
    int64_t number;

    memcpy(&number, owner + family->offset, sizeof(number));
    if (number == DFG_NO_SAMPLE)
        return;
    begin_sample(out, family->name, cluster, member);
    if (family->in_ms) /* Not %f, whose decimal point follows the locale. */
        fprintf(out, "} %" PRId64 ".%03" PRId64 "\n", number / 1000, number % 1000);
    else
        fprintf(out, "} %" PRId64 "\n", number);
}

static void write_outcome(FILE *out, const struct family *family,
                          const struct dfg_cluster_metrics *cluster,
                          const struct dfg_member_metrics *member)
{
    if (cluster->last_run == DFG_NO_SAMPLE)
        return;
    begin_sample(out, family->name, cluster, member);
    fprintf(out, ",outcome=\"%s\",reason=\"%s\"} 1\n",
            member ? dfg_outcome_name(member->outcome) : run_outcome_name(cluster->code),
            dfg_reason_name(member ? member->reason : cluster->reason));
}

typedef void sample_writer(FILE *out, const struct family *family,
                           const struct dfg_cluster_metrics *cluster,
                           const struct dfg_member_metrics *member);

static void write_family(FILE *out, const struct family *family, sample_writer *write_sample,
                         bool per_member, const struct dfg_cluster_metrics *clusters, size_t count)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n", family->name, family->help, family->name);
    for (size_t i = 0; i < count; i++) {
        if (!per_member)
            write_sample(out, family, &clusters[i], NULL);
        for (size_t m = 0; per_member && m < clusters[i].member_count; m++)
            write_sample(out, family, &clusters[i], &clusters[i].members[m]);
    }
}

char *dfg_metrics_text(const struct dfg_cluster_metrics *clusters, size_t count)
{
    static const struct family run_outcome = { "etcd_defrag_last_run_outcome",
                                               .help = "How the last run ended, and why." };
    static const struct family member_outcome = {
        "etcd_defrag_member_outcome", .help = "What the last run did to the member, and why."
    };
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    write_family(out, &run_outcome, write_outcome, false, clusters, count);
    for (size_t i = 0; i < DFG_COUNT(cluster_families); i++)
        write_family(out, &cluster_families[i], write_number, false, clusters, count);
    write_family(out, &member_outcome, write_outcome, true, clusters, count);
    for (size_t i = 0; i < DFG_COUNT(member_families); i++)
        write_family(out, &member_families[i], write_number, true, clusters, count);
    return finish(out, &text);
}

/* Matches the labels too: another cluster's success is not this one's. */
static int64_t read_sample(const char *text, const char *name, const char *labels)
{
    char series[5 * DFG_NAME_SIZE];
    int length = snprintf(series, sizeof(series), "\n%s{%s} ", name, labels);
    const char *found = strstr(text, series);

    if (!found)
        return DFG_NO_SAMPLE;
    size_t digits = strspn(found + length, "0123456789");
    char after = found[(size_t)length + digits];
    if (digits == 0 || digits > 18 || (after != '\n' && after != '\r'))
        return DFG_NO_SAMPLE;
    return strtoll(found + length, NULL, 10);
}

void dfg_metrics_read_back(struct dfg_cluster_metrics *cluster, const char *text)
{
    cluster->last_success = read_sample(text, LAST_SUCCESS, cluster->labels);
    cluster->deferrals = read_sample(text, DEFERRALS, cluster->labels);
}
