/* Prints each command's tables and its conclusion. */
#include "show.h"

#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* Prints the tables of status. */

#define BAR_WIDTH 10
#define DAY_SECONDS 86400

static void add_quota_bar(struct table *table, const struct defrag_member *member)
{
    double size = (double)member->size;
    double in_use = member->in_use == DEFRAG_UNKNOWN ? size : (double)member->in_use;
    char bar[BAR_WIDTH + 1] = "";

    if (member->size == DEFRAG_UNKNOWN || member->quota == DEFRAG_UNKNOWN ||
        member->quota == DEFRAG_NO_QUOTA) {
        table_add(table, PLAIN, "%s",
                  member->size == DEFRAG_UNKNOWN     ? "-"
                  : member->quota == DEFRAG_NO_QUOTA ? "no quota"
                                                     : "quota unknown");
        return;
    }
    for (int i = 0; i < BAR_WIDTH; i++) {
        double middle = (i + 0.5) / BAR_WIDTH * (double)member->quota;

        bar[i] = (char)(in_use > middle ? '#' : size > middle ? '+' : '.');
    }

    double percent = size * 100 / (double)member->quota;
    table_add(table, quota_colour(percent), "[%s] %3.0f%% of %s", bar, floor(percent),
              defrag_size_words(member->quota).text);
}

static void show_members(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "MEMBER",
                                            "ROLE",
                                            "HEALTH",
                                            "VERSION",
                                            ">SIZE",
                                            ">RECLAIMABLE",
                                            "QUOTA (# used, + reclaimable)",
                                            NULL };

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        const struct defrag_member *member = row_member(row);

        table_add(table, BOLD, "%s", member->name);
        table_add(table, PLAIN, "%s", row_text(row, "role"));
        table_add(table, is_available(member) ? GREEN : RED, "%s", row_text(row, "health"));
        table_add(table, PLAIN, "%.12s", *member->version ? member->version : "-");
        add_size(table, member->size);
        add_reclaimable(table, member->size, member->in_use);
        add_quota_bar(table, member);
    }
    table_print(out, table, 0);
}

static const char *part_label(const char *part)
{
    return strcmp(part, "LiveData") == 0    ? "live data"
           : strcmp(part, "History") == 0   ? "history"
           : strcmp(part, "FreePages") == 0 ? "free pages"
                                            : part;
}

static bool has_any(const struct defrag_report *report, enum defrag_table table, const char *column)
{
    EACH_ROW (row, report, table)
        if (*row_text(row, column))
            return true;
    return false;
}

static void add_text(struct table *table, const char *text)
{
    table_add(table, PLAIN, "%s", *text ? text : "-");
}

/* Leaves out the parts that are under one per cent of the file. */
static void show_contents(FILE *out, struct table *table, const struct defrag_report *report)
{
    bool kubernetes = has_any(report, DEFRAG_CONTENTS, "resource");
    const char *const headings[] = { "IN THE FILE",   ">SIZE",
                                     "LARGEST SHARE", kubernetes ? "NAMESPACE" : NULL,
                                     "WRITER",        NULL };
    struct row summary = { report, DEFRAG_SUMMARY, 0 };
    int64_t total = 0;

    EACH_ROW (row, report, DEFRAG_CONTENTS)
        total += row_number(row, "size");
    if (total == 0 || *row_text(summary, "under"))
        return;
    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_CONTENTS) {
        bool blamed = strcmp(row_text(row, "part"), row_text(summary, "filled_by")) == 0;

        if (!blamed && row_number(row, "size") < total / 100)
            continue;
        table_add(table, blamed ? RED : PLAIN, "%s", part_label(row_text(row, "part")));
        add_size(table, row_number(row, "size"));
        add_text(table, row_text(row, *row_text(row, "resource") ? "resource" : "prefix"));
        if (kubernetes) {
            add_text(table, row_text(row, "namespace"));
            add_text(table, row_text(row, "writer"));
        }
    }
    if (defrag_report_rows(report, DEFRAG_MEMBERS) > 0)
        fputc('\n', out);
    table_print(out, table, 2);
}

static void show_prefixes(FILE *out, struct table *table, const struct defrag_report *report)
{
    bool writers = has_any(report, DEFRAG_PREFIXES, "writer");
    const char *const headings[] = {
        "PREFIX", ">KEYS", ">BYTES", ">HISTORY", writers ? "WRITER" : NULL, NULL
    };
    struct row summary = { report, DEFRAG_SUMMARY, 0 };
    const char *under = row_text(summary, "under");

    if (!*under && defrag_report_rows(report, DEFRAG_PREFIXES) == 0)
        return;
    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_PREFIXES) {
        table_add(table, PLAIN, "%s", row_text(row, "prefix"));
        table_add(table, PLAIN, "%" PRId64, row_number(row, "keys"));
        add_size(table, row_number(row, "bytes"));
        add_size(table, row_number(row, "history_bytes"));
        if (writers)
            add_text(table, row_text(row, "writer"));
    }
    table_add(table, BOLD, "all keys%s%s", *under ? " under " : "", under);
    table_add(table, PLAIN, "%" PRId64, row_number(summary, *under ? "under_keys" : "live_keys"));
    add_size(table, row_number(summary, *under ? "under_bytes" : "live_bytes"));
    add_size(table, row_number(summary, *under ? "under_history_bytes" : "history_bytes"));
    if (writers)
        add_text(table, "");
    fputc('\n', out);
    table_print(out, table, 0);
}

static void show_rewritten_keys(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "MOST REWRITTEN KEY", ">WRITES", ">BYTES", NULL };

    if (defrag_report_rows(report, DEFRAG_REWRITTEN_KEYS) == 0)
        return;
    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_REWRITTEN_KEYS) {
        table_add(table, PLAIN, "%s", row_text(row, "key"));
        table_add(table, PLAIN, "%" PRId64, row_number(row, "version"));
        add_size(table, row_number(row, "bytes"));
    }
    fputc('\n', out);
    table_print(out, table, 0);
}

static struct defrag_words date_words(int64_t unix_seconds)
{
    struct defrag_words words = { "" };
    time_t moment = (time_t)unix_seconds;
    struct tm date;

    if (gmtime_r(&moment, &date))
        strftime(words.text, sizeof(words.text), "%Y-%m-%d %H:%M UTC", &date);
    return words;
}

static struct defrag_words span_words(int64_t seconds)
{
    struct defrag_words words;
    double days = (double)seconds / DAY_SECONDS;

    if (days < 2)
        return defrag_time_words((seconds < 60 ? seconds : seconds / 60 * 60) * 1000);
    snprintf(words.text, sizeof(words.text), "%.0f days", days);
    return words;
}

static void show_last_sweep(FILE *out, struct row summary)
{
    int64_t now = row_number(summary, "started_at");
    int64_t swept_at = row_number(summary, "last_sweep_at");
    int64_t full_at = row_number(summary, "quota_expected_at");
    const char *host = row_text(summary, "last_sweep_by");

    if (swept_at == DEFRAG_UNKNOWN)
        return;
    fprintf(out, "Last swept %s", date_words(swept_at).text);
    if (swept_at <= now) /* The runner's clock may be ahead of ours. */
        fprintf(out, " (%s ago)", span_words(now - swept_at).text);
    fprintf(out, "%s%s\n", *host ? " by " : "", host);
    if (full_at != DEFRAG_UNKNOWN)
        fprintf(out,
                "If the data keeps growing as it has since, it reaches the quota in about %s\n",
                span_words(full_at - now).text);
}

static void show_alarm(FILE *out, const struct defrag_report *report, const char *type)
{
    char line[1024] = "";

    EACH_ROW (row, report, DEFRAG_ALARMS) {
        size_t used = strlen(line);

        if (strcmp(row_text(row, "type"), type) == 0)
            snprintf(line + used, sizeof(line) - used, "%s%s%s", used ? "" : type,
                     used ? ", " : " on ", row_text(row, "member"));
    }
    if (*line)
        print_labelled(out, RED, "Alarm: ", line);
}

static void show_cluster(FILE *out, const struct defrag_report *report)
{
    struct row summary = { report, DEFRAG_SUMMARY, 0 };
    int64_t revision = row_number(summary, "revision");
    int64_t kept = row_number(summary, "kept_revisions");
    char line[1024];

    if (*row_text(summary, "offline"))
        fprintf(out, "\nRead from %s", row_text(summary, "offline"));
    else
        fprintf(out, "\nCluster %s", row_text(summary, "cluster"));
    if (revision != DEFRAG_UNKNOWN)
        fprintf(out, " at revision %" PRId64, revision);
    if (kept != DEFRAG_UNKNOWN)
        fprintf(out, ", keeping %" PRId64 " older revision%s", kept, kept == 1 ? "" : "s");
    fputc('\n', out);
    show_last_sweep(out, summary);
    show_alarm(out, report, "CORRUPT");
    show_alarm(out, report, "NOSPACE");
    if (row_number(summary, "hold_until") != DEFRAG_UNKNOWN) /* It reads "hold until ...". */
        print_labelled(out, YELLOW, "On ", row_text(summary, "lock_holder"));
    else if (*row_text(summary, "lock_holder"))
        print_labelled(out, YELLOW, "Lock: ", row_text(summary, "lock_holder"));
    if (*row_text(summary, "inflight"))
        print_labelled(out, YELLOW, "In flight: ", row_text(summary, "inflight"));
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        const struct defrag_member *member = row_member(row);

        snprintf(line, sizeof(line), "%s: %s", member->name, member->problem);
        if (*member->problem && !strstr(row_text(summary, "message"), member->problem))
            print_labelled(out, RED, "Problem: ", line);
    }
}

/* The table is scratch space. */
static void show_status(FILE *out, struct table *table, const struct defrag_report *report)
{
    if (defrag_report_rows(report, DEFRAG_MEMBERS) > 0)
        show_members(out, table, report);
    show_contents(out, table, report);
    show_prefixes(out, table, report);
    show_rewritten_keys(out, table, report);
    show_cluster(out, report);
}

/* Prints the tables of plan and run. */

/* Names the members whose forecast has this basis, if there are any. */
static void show_basis(FILE *out, const struct defrag_report *report, enum defrag_basis basis,
                       const char *words)
{
    char line[1024] = "";

    EACH_ROW (row, report, DEFRAG_MEMBERS)
        if (row_member(row)->forecast_basis == basis)
            snprintf(line + strlen(line), sizeof(line) - strlen(line), "%s%s", *line ? ", " : "",
                     row_member(row)->name);
    if (!*line)
        return;
    snprintf(line + strlen(line), sizeof(line) - strlen(line), ": going by %s", words);
    print_labelled(out, DIM, "Pause of ", line);
}

static void add_forecast(struct table *table, const struct defrag_member *member)
{
    if (member->forecast_basis == DEFRAG_BASIS_NONE)
        table_add(table, PLAIN, "-");
    else
        table_add(table, PLAIN, "%s-%s", defrag_time_words(member->forecast_low_ms).text,
                  defrag_time_words(member->forecast_high_ms).text);
    add_size(table, member->disk_needed);
}

static void add_member(struct table *table, struct row row)
{
    table_add(table, BOLD, "%s", row_member(row)->name);
    table_add(table, PLAIN, "%s", row_text(row, "role"));
    add_size(table, row_member(row)->size_before);
}

static void show_plan(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "#",           "MEMBER",       "ROLE",
                                            ">SIZE",       ">RECLAIMABLE", ">PAUSE",
                                            ">NEEDS DISK", "WHY",          NULL };
    int position = 0;

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        const struct defrag_member *member = row_member(row);
        bool due = member->outcome == DEFRAG_PENDING && is_available(member);

        if (due)
            table_add(table, PLAIN, "%d", ++position);
        else
            table_add(table, DIM, "-");
        add_member(table, row);
        add_reclaimable(table, member->size_before, member->in_use_before);
        add_forecast(table, member);
        if (strcmp(row_text(row, "reason"), "Unhealthy") == 0)
            table_add(table, RED, "%s", row_text(row, "health"));
        else
            table_add(table, due ? GREEN : DIM, "%s: %s", due ? "due" : "skip",
                      row_text(row, "why"));
    }
    table_print(out, table, 1);
    show_basis(out, report, DEFRAG_BASIS_LAST_SWEEP, "the last sweep, scaled to today's size");
    show_basis(out, report, DEFRAG_BASIS_DEFAULT_RATE,
               "a default rate of 100 MiB/s, as none has been measured");
}

static void add_result(struct table *table, struct row row)
{
    const struct defrag_member *member = row_member(row);

    if (member->outcome == DEFRAG_DEFRAGMENTED)
        table_add(table, GREEN, "defragmented");
    else if (member->outcome == DEFRAG_FAILED)
        table_add(table, RED, "failed: %s", row_text(row, "why"));
    else if (member->outcome == DEFRAG_SKIPPED)
        table_add(table, DIM, "skipped: %s", row_text(row, "why"));
    else if (is_available(member))
        table_add(table, YELLOW, "not started");
    else
        table_add(table, YELLOW, "not started: %s", row_text(row, "health"));
}

static void show_run(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "MEMBER",     "ROLE",   ">BEFORE", ">AFTER",
                                            ">RECLAIMED", ">PAUSE", "RESULT",  NULL };

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        const struct defrag_member *member = row_member(row);

        add_member(table, row);
        add_size(table, member->size_after);
        if (member->size_before != DEFRAG_UNKNOWN && member->size_after > member->size_before)
            table_add(table, YELLOW, "grew %s",
                      defrag_size_words(member->size_after - member->size_before).text);
        else
            add_reclaimable(table, member->size_before, member->size_after);
        table_add(table, PLAIN, "%s",
                  member->pause_ms == DEFRAG_UNKNOWN ? "-"
                                                     : defrag_time_words(member->pause_ms).text);
        add_result(table, row);
    }
    table_print(out, table, 0);
}

/* Prints a report's tables and its conclusion. */

bool show_tables(FILE *out, const struct defrag_report *report, enum defrag_command command)
{
    static struct table table;

    if (command == DEFRAG_HOLD || (defrag_report_rows(report, DEFRAG_MEMBERS) == 0 &&
                                   defrag_report_rows(report, DEFRAG_CONTENTS) == 0))
        return false;
    (command == DEFRAG_RUN    ? show_run
     : command == DEFRAG_PLAN ? show_plan
                              : show_status)(out, &table, report);
    fputc('\n', out);
    return true;
}

void show_conclusion(FILE *out, const struct defrag_error *result, bool attention)
{
    if (result->code == DEFRAG_OK)
        print_labelled(out, attention ? YELLOW : GREEN,
                       attention ? "Attention: " : "OK: ", result->message);
    else if (result->code == DEFRAG_EDEFERRED)
        print_labelled(out, YELLOW, "Not now: ", result->message);
    else if (result->code == DEFRAG_ECANCELLED)
        print_labelled(out, YELLOW, "Stopped: ", result->message);
    else
        print_labelled(out, RED, "Error: ", result->message);
    /* Lines of a hint are never broken, so that a command can be copied. */
    if (result->hint[0])
        fprintf(out, "%s\n", result->hint);
}

/* Prints the table of status -A and status -l. */

static void add_health(struct table *table, const struct defrag_cluster *cluster)
{
    switch (cluster->state) {
    case DEFRAG_CLUSTER_HEALTHY:
        if (cluster->left_drained)
            table_add(table, YELLOW, "1 drained");
        else
            table_add(table, GREEN, "healthy");
        break;
    case DEFRAG_CLUSTER_UNHEALTHY:
        if (cluster->healthy_members < cluster->members)
            table_add(table, RED, "%zu/%zu healthy", cluster->healthy_members, cluster->members);
        else
            table_add(table, RED, "unhealthy");
        break;
    case DEFRAG_CLUSTER_UNREACHABLE:
        table_add(table, RED, "unreachable");
        break;
    case DEFRAG_CLUSTER_READ_ONLY:
        table_add(table, RED, "read-only");
        break;
    case DEFRAG_CLUSTER_NOT_PROBED:
        table_add(table, YELLOW, "not probed");
        break;
    default:
        table_add(table, PLAIN, "unknown");
        break;
    }
}

static void add_quota_use(struct table *table, const struct defrag_cluster *cluster)
{
    if (cluster->quota <= 0 || cluster->quota == DEFRAG_NO_QUOTA) {
        table_add(table, PLAIN, "%s", cluster->quota == DEFRAG_NO_QUOTA ? "none" : "-");
        return;
    }

    double percent = (double)cluster->size * 100 / (double)cluster->quota;
    table_add(table, quota_colour(percent), "%.0f%%", fmin(floor(percent), 9999));
}

static void add_alarm(struct table *table, const struct defrag_cluster *cluster)
{
    if (cluster->corrupt || cluster->state == DEFRAG_CLUSTER_READ_ONLY)
        table_add(table, RED, "%s", cluster->corrupt ? "CORRUPT" : "NOSPACE");
    else
        table_add(table, PLAIN, "-");
}

/* In one unit, as kubectl shows an age. A span is negative where two clocks disagree. */
static void add_span(struct table *table, bool known, int64_t seconds, const char *suffix)
{
    int64_t minutes = seconds > 0 ? seconds / 60 : 0, hours = minutes / 60, days = hours / 24;

    if (!known)
        table_add(table, PLAIN, "-");
    else if (hours < 2)
        table_add(table, PLAIN, "%" PRId64 "m%s", minutes, suffix);
    else if (days < 2)
        table_add(table, PLAIN, "%" PRId64 "h%s", hours, suffix);
    else if (days < 1000)
        table_add(table, PLAIN, "%" PRId64 "d%s", days, suffix);
    else
        table_add(table, PLAIN, "%" PRId64 "y%s", days / 365, suffix);
}

static const char *next_step_words(enum defrag_next next)
{
    switch (next) {
    case DEFRAG_NEXT_NOTHING:
        return "-";
    case DEFRAG_NEXT_RUN:
        return "run";
    case DEFRAG_NEXT_RUN_ALL:
        return "run --all";
    case DEFRAG_NEXT_MAKE_ROOM:
        return "make room";
    case DEFRAG_NEXT_WAIT:
        return "wait";
    case DEFRAG_NEXT_HELD:
        return "on hold";
    case DEFRAG_NEXT_PUT_BACK:
        return "put back";
    case DEFRAG_NEXT_FIX_ACCESS:
        return "fix access";
    default:
        return "investigate";
    }
}

/* Each row is made twice, and must come out the same. */
struct fleet_view {
    const struct defrag_fleet *fleet;
    int64_t now;
};

static bool add_cluster(struct table *table, const void *context, size_t index)
{
    const struct fleet_view *view = context;
    const struct defrag_cluster *cluster = defrag_fleet_cluster(view->fleet, index);

    if (!cluster)
        return false;
    table_add(table, BOLD, "%s/%s", cluster->namespace_name, cluster->name);
    add_health(table, cluster);
    add_quota_use(table, cluster);
    add_size(table, cluster->reclaimable);
    add_alarm(table, cluster);
    add_span(table, cluster->last_sweep_at != DEFRAG_UNKNOWN, view->now - cluster->last_sweep_at,
             " ago");
    add_span(table, cluster->quota_expected_at != DEFRAG_UNKNOWN,
             cluster->quota_expected_at - view->now, "");
    table_add(table, PLAIN, "%s", next_step_words(cluster->next));
    return true;
}

void show_fleet(FILE *out, const struct defrag_fleet *fleet)
{
    static const char *const headings[] = { "CLUSTER",      "HEALTH",    ">QUOTA",
                                            ">RECLAIMABLE", "ALARM",     ">SWEPT",
                                            ">FULL IN",     "NEXT STEP", NULL };
    static struct table table;

    table_start(&table, headings);
    table_print_long(out, &table, 0, add_cluster, &(struct fleet_view){ fleet, time(NULL) });
    fputc('\n', out);
}
