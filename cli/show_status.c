/* Prints the tables of status. */
#include "show.h"

#include "row.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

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

void show_status(FILE *out, struct table *table, const struct defrag_report *report)
{
    if (defrag_report_rows(report, DEFRAG_MEMBERS) > 0)
        show_members(out, table, report);
    show_contents(out, table, report);
    show_prefixes(out, table, report);
    show_rewritten_keys(out, table, report);
    show_cluster(out, report);
}
