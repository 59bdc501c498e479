/* Prints the tables of status. */
#include "show.h"

#include "row.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BAR_WIDTH 10

static void add_quota_bar(struct table *table, struct row row)
{
    int64_t size = 0;
    int64_t quota = 0;
    char bar[BAR_WIDTH + 1] = "";

    if (!row_number(&size, row, "size") || !row_number(&quota, row, "quota") || quota == 0) {
        table_add(table, PLAIN, "%s",
                  size == 0                          ? "-"
                  : row_number(&quota, row, "quota") ? "no quota"
                                                     : "quota unknown");
        return;
    }

    int64_t in_use = size;
    row_number(&in_use, row, "in_use");
    for (int i = 0; i < BAR_WIDTH; i++) {
        double middle = (i + 0.5) / BAR_WIDTH * (double)quota;

        bar[i] = (char)((double)in_use > middle ? '#' : (double)size > middle ? '+' : '.');
    }

    double percent = (double)size * 100 / (double)quota;
    table_add(table,
              percent >= 90  ? RED
              : percent > 80 ? YELLOW
                             : GREEN,
              "[%s] %3.0f%% of %s", bar, floor(percent), defrag_size_words(quota).text);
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
        table_add(table, BOLD, "%s", row_text(row, "name"));
        table_add(table, PLAIN, "%s", row_text(row, "role"));
        table_add(table, row_is_well(row) ? GREEN : RED, "%s", row_text(row, "health"));
        table_add(table, PLAIN, "%.12s",
                  *row_text(row, "version") ? row_text(row, "version") : "-");
        add_words(table, row, "size", defrag_size_words);
        add_reclaimable(table, row, "size", "in_use");
        add_quota_bar(table, row);
    }
    table_print(out, table, 0);
}

static void show_prefixes(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "PREFIX", ">KEYS", ">BYTES", NULL };
    struct row summary = { report, DEFRAG_SUMMARY, 0 };
    int64_t keys = 0;

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_PREFIXES) {
        row_number(&keys, row, "keys");
        table_add(table, PLAIN, "%s", row_text(row, "prefix"));
        table_add(table, PLAIN, "%" PRId64, keys);
        add_words(table, row, "bytes", defrag_size_words);
    }
    row_number(&keys, summary, "live_keys");
    table_add(table, BOLD, "all keys");
    table_add(table, PLAIN, "%" PRId64, keys);
    add_words(table, summary, "live_bytes", defrag_size_words);
    fputc('\n', out);
    table_print(out, table, 0);
}

static void show_cluster(FILE *out, const struct defrag_report *report)
{
    struct row summary = { report, DEFRAG_SUMMARY, 0 };
    int64_t value = 0;
    char line[1024];

    fprintf(out, "\nCluster %s", row_text(summary, "cluster"));
    if (row_number(&value, summary, "revision"))
        fprintf(out, " at revision %" PRId64, value);
    if (row_number(&value, summary, "kept_revisions"))
        fprintf(out, ", keeping %" PRId64 " older revision%s", value, value == 1 ? "" : "s");
    fputc('\n', out);
    EACH_ROW (row, report, DEFRAG_ALARMS) {
        snprintf(line, sizeof(line), "%s on %s", row_text(row, "type"), row_text(row, "member"));
        print_labelled(out, RED, "Alarm: ", line);
    }
    if (*row_text(summary, "lock_holder"))
        print_labelled(out, YELLOW, "Lock: ", row_text(summary, "lock_holder"));
    if (*row_text(summary, "inflight"))
        print_labelled(out, YELLOW, "In flight: ", row_text(summary, "inflight"));
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        snprintf(line, sizeof(line), "%s: %s", row_text(row, "name"), row_text(row, "problem"));
        if (*row_text(row, "problem") &&
            !strstr(row_text(summary, "message"), row_text(row, "problem")))
            print_labelled(out, RED, "Problem: ", line);
    }
}

void show_status(FILE *out, struct table *table, const struct defrag_report *report)
{
    show_members(out, table, report);
    if (defrag_report_rows(report, DEFRAG_PREFIXES) > 0)
        show_prefixes(out, table, report);
    show_cluster(out, report);
}
