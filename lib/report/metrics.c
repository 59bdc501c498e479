/* Prometheus's text format, for /metrics and for --metrics-file. */
#include "report/metrics.h"

#include "core/gate.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writing metrics in Prometheus's text format, and reading some back. */

#define LAST_SUCCESS "etcd_defrag_last_success_timestamp_seconds"
#define POLICY_STATE "etcd_defrag_policy_state"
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

static const struct family probe_families[] = {
    { "etcd_defrag_cluster_up", "Whether a member answered the last probe.", OF_CLUSTER(up) },
    { "etcd_defrag_cluster_nospace", "Whether the NOSPACE alarm makes the cluster read-only.",
      OF_CLUSTER(nospace) },
    { "etcd_defrag_cluster_members", "How many members the cluster has.", OF_CLUSTER(members) },
    { "etcd_defrag_cluster_healthy_members", "How many of them are healthy.",
      OF_CLUSTER(healthy_members) },
    { "etcd_defrag_last_probe_timestamp_seconds", "When the last probe ended.",
      OF_CLUSTER(last_probe) },
};

static const struct family member_families[] = {
    { "etcd_defrag_member_pause_seconds", "How long the last run froze the member.",
      OF_MEMBER(pause_ms), .in_ms = true },
    { "etcd_defrag_member_reclaimed_bytes", "By how much the last run shrank the member's file.",
      OF_MEMBER(reclaimed) },
};

static const struct family size_families[] = {
    { "etcd_defrag_member_db_size_bytes", "The size of the member's file.", OF_MEMBER(db_size) },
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

static void write_cluster_labels(FILE *out, const char *namespace_name, const char *cluster_name)
{
    /* Plain "cluster" and "namespace" would collide with the labels that Prometheus adds. */
    if (namespace_name) {
        write_label(out, "etcd_namespace", namespace_name);
        fputc(',', out);
    }
    write_label(out, "etcd_cluster", cluster_name);
}

static void clear_members(struct dfg_member_list *list)
{
    free(list->each);
    *list = (struct dfg_member_list){ 0 };
}

static bool is_probed(const struct dfg_cluster_metrics *cluster)
{
    return cluster->last_probe != DFG_NO_SAMPLE;
}

void dfg_cluster_metrics_forget_probe(struct dfg_cluster_metrics *cluster)
{
    cluster->last_probe = cluster->up = cluster->nospace = DFG_NO_SAMPLE;
    cluster->members = cluster->healthy_members = DFG_NO_SAMPLE;
    clear_members(&cluster->measured);
}

void dfg_cluster_metrics_forget_run(struct dfg_cluster_metrics *cluster)
{
    cluster->last_run = cluster->duration = DFG_NO_SAMPLE;
    cluster->defragmented = cluster->deferrals = DFG_NO_SAMPLE;
    clear_members(&cluster->swept);
}

bool dfg_cluster_metrics_init(struct dfg_cluster_metrics *cluster, const char *namespace_name,
                              const char *cluster_name)
{
    char *labels = NULL;
    size_t size;
    FILE *out = open_memstream(&labels, &size);

    *cluster = (struct dfg_cluster_metrics){ .last_success = DFG_NO_SAMPLE };
    dfg_cluster_metrics_forget_run(cluster);
    dfg_cluster_metrics_forget_probe(cluster);
    if (!out)
        return false;
    write_cluster_labels(out, namespace_name, cluster_name);
    cluster->labels = finish(out, &labels);
    return cluster->labels != NULL;
}

void dfg_cluster_metrics_release(struct dfg_cluster_metrics *cluster)
{
    free(cluster->labels);
    clear_members(&cluster->swept);
    clear_members(&cluster->measured);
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

static void measure_all(struct dfg_member_list *list, const struct dfg_cluster *cluster)
{
    clear_members(list);
    list->each = cluster->count ? calloc(cluster->count, sizeof(*list->each)) : NULL;
    list->count = list->each ? cluster->count : 0;
    for (size_t i = 0; i < list->count; i++)
        measure(&list->each[i], &cluster->members[i]);
}

void dfg_cluster_metrics_update_probe(struct dfg_cluster_metrics *cluster,
                                      const struct defrag_report *report)
{
    dfg_cluster_metrics_forget_probe(cluster);
    cluster->last_probe = report->completed_at;
    cluster->up = dfg_cluster_answered(&report->cluster);
    if (!cluster->up)
        return;
    cluster->nospace = dfg_cluster_nospace(&report->cluster);
    cluster->members = (int64_t)report->cluster.count;
    cluster->healthy_members = 0;
    DFG_EACH_MEMBER (member, &report->cluster)
        cluster->healthy_members += dfg_is_available(member);
    measure_all(&cluster->measured, &report->cluster);
}

void dfg_cluster_metrics_update(struct dfg_cluster_metrics *cluster,
                                const struct defrag_report *report)
{
    int64_t earlier_deferrals = cluster->deferrals > 0 ? cluster->deferrals : 0;

    cluster->code = report->result.code;
    cluster->reason = report->reason;
    cluster->last_run = report->completed_at;
    cluster->duration = if_measured(report->completed_at - report->started_at);
    cluster->defragmented = (int64_t)dfg_report_count(report, DEFRAG_DEFRAGMENTED);
    cluster->deferrals = cluster->code == DEFRAG_EDEFERRED ? earlier_deferrals + 1 : 0;
    if (cluster->code == DEFRAG_OK)
        cluster->last_success = report->completed_at;
    measure_all(&cluster->swept, &report->cluster);
    if (is_probed(cluster) && dfg_cluster_answered(&report->cluster))
        measure_all(&cluster->measured, &report->cluster);
}

void dfg_cluster_metrics_name_culprit(struct dfg_cluster_metrics *cluster,
                                      const struct dfg_contents *contents, int64_t limit)
{
    enum dfg_filling filling = dfg_remedy_within(contents, limit).filling;
    const struct dfg_culprit *culprit = filling == DFG_HISTORY  ? &contents->history_culprit
                                        : filling == DFG_EVENTS ? &contents->events_culprit
                                                                : &contents->live_culprit;
    struct dfg_culprit_metrics *out = &cluster->culprit;

    out->bytes = filling == DFG_FREE_PAGES ? 0 : culprit->bytes;
    out->filling = filling;
    dfg_format(out->words, sizeof(out->words), "%s%s%s%s%s%s",
               filling == DFG_HISTORY ? "old revisions of " : "",
               *culprit->resource ? culprit->resource
               : *culprit->prefix ? culprit->prefix
                                  : "keys without a prefix",
               *culprit->namespace_name ? " in namespace " : "", culprit->namespace_name,
               *culprit->writer ? ", written by " : "", culprit->writer);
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

/* Whom a family has a sample for. */
enum scope { EACH_CLUSTER, EACH_SWEPT_MEMBER, EACH_MEASURED_MEMBER };

static void begin_family(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void write_family(FILE *out, const struct family *family, sample_writer *write_sample,
                         enum scope scope, const struct dfg_cluster_metrics *clusters, size_t count)
{
    begin_family(out, family->name, family->help);
    for (size_t i = 0; i < count; i++) {
        const struct dfg_cluster_metrics *cluster = &clusters[i];
        bool by_probe = scope == EACH_MEASURED_MEMBER && is_probed(cluster);
        const struct dfg_member_list *members = by_probe ? &cluster->measured : &cluster->swept;

        if (scope == EACH_CLUSTER)
            write_sample(out, family, cluster, NULL);
        for (size_t m = 0; scope != EACH_CLUSTER && m < members->count; m++)
            write_sample(out, family, cluster, &members->each[m]);
    }
}

static void write_culprit(FILE *out, const struct family *family,
                          const struct dfg_cluster_metrics *cluster,
                          const struct dfg_member_metrics *member)
{
    if (cluster->culprit.bytes <= 0)
        return;
    begin_sample(out, family->name, cluster, member);
    fprintf(out, ",filled_by=\"%s\",", dfg_filling_name(cluster->culprit.filling));
    write_label(out, "culprit", cluster->culprit.words);
    fprintf(out, "} %" PRId64 "\n", cluster->culprit.bytes);
}

char *dfg_metrics_text(const struct dfg_cluster_metrics *clusters, size_t count)
{
    static const struct family run_outcome = { "etcd_defrag_last_run_outcome",
                                               .help = "How the last run ended, and why." };
    static const struct family member_outcome = {
        "etcd_defrag_member_outcome", .help = "What the last run did to the member, and why."
    };
    static const struct family culprit = {
        "etcd_defrag_cluster_culprit_bytes",
        .help = "The largest share of the data that keeps the cluster near its quota."
    };
    bool any_probed = false;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    write_family(out, &run_outcome, write_outcome, EACH_CLUSTER, clusters, count);
    for (size_t i = 0; i < DFG_COUNT(cluster_families); i++)
        write_family(out, &cluster_families[i], write_number, EACH_CLUSTER, clusters, count);
    write_family(out, &member_outcome, write_outcome, EACH_SWEPT_MEMBER, clusters, count);
    for (size_t i = 0; i < DFG_COUNT(member_families); i++)
        write_family(out, &member_families[i], write_number, EACH_SWEPT_MEMBER, clusters, count);
    for (size_t i = 0; i < DFG_COUNT(size_families); i++)
        write_family(out, &size_families[i], write_number, EACH_MEASURED_MEMBER, clusters, count);
    for (size_t i = 0; i < count; i++)
        any_probed |= is_probed(&clusters[i]);
    for (size_t i = 0; any_probed && i < DFG_COUNT(probe_families); i++)
        write_family(out, &probe_families[i], write_number, EACH_CLUSTER, clusters, count);
    if (any_probed)
        write_family(out, &culprit, write_culprit, EACH_CLUSTER, clusters, count);
    return finish(out, &text);
}

static void write_policy(FILE *out, const struct dfg_policy_metrics *policy)
{
    fputs(POLICY_STATE "{", out);
    write_cluster_labels(out, policy->namespace_name, policy->cluster_name);
    fputc(',', out);
    write_label(out, "policy", policy->name);
    fputc(',', out);
    write_label(out, "state", policy->state);
    fprintf(out, ",active=\"%s\"} 1\n", policy->active ? "true" : "false");
}

char *dfg_policy_metrics_text(const struct dfg_policy_metrics *policies, size_t count)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    begin_family(out, POLICY_STATE, "The policy's condition.");
    for (size_t i = 0; i < count; i++)
        write_policy(out, &policies[i]);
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

/* --metrics-file, for node_exporter's textfile collector. */

#define MAX_FILE_SIZE (1 << 20)

static enum defrag_code fail_to_write(const char *path, struct defrag_error *err)
{
    dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s: %s", path, strerror(errno));
    return dfg_hint(err, "The file is replaced as a whole, so its directory must be writable.");
}

/* *out is NULL if there is no file yet. Refuses what a rename would destroy: a device, a link, or
 * a file that somebody else wrote. */
static enum defrag_code read_old_file(char **out, const char *path, struct defrag_error *err)
{
    struct stat status;

    *out = NULL;
    if (lstat(path, &status) != 0)
        return errno == ENOENT && *path ? DEFRAG_OK : fail_to_write(path, err);
    if (!S_ISREG(status.st_mode)) {
        dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s is not a regular file", path);
    } else {
        enum defrag_code rc = dfg_read_file(out, NULL, path, MAX_FILE_SIZE, "--metrics-file", err);
        if (rc != DEFRAG_OK || status.st_size == 0 || strstr(*out, "# TYPE etcd_defrag_"))
            return rc;
        free(*out);
        *out = NULL;
        dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s holds something else than our metrics",
                 path);
    }
    return dfg_hint(err, "Name a file of its own, such as etcd-defrag.prom in the collector's "
                         "directory.");
}

/* The name does not end in .prom, so the collector never reads half a file. */
static int create_beside(char temporary[PATH_MAX], const char *path)
{
    if (snprintf(temporary, PATH_MAX, "%s.XXXXXX", path) < PATH_MAX)
        return mkostemp(temporary, O_CLOEXEC);
    errno = ENAMETOOLONG;
    return -1;
}

static enum defrag_code replace_file(const char *path, const char *text, struct defrag_error *err)
{
    char temporary[PATH_MAX];
    enum defrag_code rc = DEFRAG_OK;
    int fd = create_beside(temporary, path);

    if (fd < 0)
        return fail_to_write(path, err);
    /* The collector runs as another user. */
    if (dprintf(fd, "%s", text) < 0 || fchmod(fd, 0644) != 0 || fsync(fd) != 0 ||
        rename(temporary, path) != 0) {
        rc = fail_to_write(path, err);
        unlink(temporary);
    }
    close(fd);
    return rc;
}

enum defrag_code dfg_metrics_check_file(const char *path, struct defrag_error *err)
{
    char temporary[PATH_MAX];
    char *old;

    enum defrag_code rc = read_old_file(&old, path, err);
    if (rc != DEFRAG_OK)
        return rc;
    free(old);
    int fd = create_beside(temporary, path);
    if (fd < 0)
        return fail_to_write(path, err);
    close(fd);
    unlink(temporary);
    return DEFRAG_OK;
}

/* Two files in one directory must not hold the same series. The cluster's ID would not do as the
 * label, because a run that reaches no member does not learn it. */
static void name_after_file(char out[DFG_NAME_SIZE], const char *path)
{
    dfg_format(out, DFG_NAME_SIZE, "%s", basename(path));
    char *suffix = strrchr(out, '.');
    if (suffix && strcmp(suffix, ".prom") == 0)
        *suffix = '\0';
}

enum defrag_code dfg_metrics_write_file(const char *path, const char *cluster_name,
                                        const struct defrag_report *report,
                                        struct defrag_error *err)
{
    struct dfg_cluster_metrics cluster;
    char file_name[DFG_NAME_SIZE];
    char *old = NULL, *text = NULL;

    name_after_file(file_name, path);
    if (!dfg_cluster_metrics_init(&cluster, NULL, cluster_name ? cluster_name : file_name))
        return dfg_fail_memory(err);
    enum defrag_code rc = read_old_file(&old, path, err);
    if (rc != DEFRAG_OK)
        goto cleanup;
    if (old)
        dfg_metrics_read_back(&cluster, old);
    dfg_cluster_metrics_update(&cluster, report);
    text = dfg_metrics_text(&cluster, 1);
    rc = text ? replace_file(path, text, err) : dfg_fail_memory(err);
cleanup:
    free(text);
    free(old);
    dfg_cluster_metrics_release(&cluster);
    return rc;
}
