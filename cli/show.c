#include "show.h"

#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BAR_WIDTH 10

/* One row of one of the report's tables. */
struct row {
    const struct defrag_report *report;
    enum defrag_table table;
    size_t index;
};

#define EACH_ROW(row, from, which)                                                                 \
    for (struct row row = { from, which, 0 }; (row).index < defrag_report_rows(from, which);       \
         (row).index++)

static const char *text(struct row row, const char *column)
{
    const char *found = defrag_report_text(row.report, row.table, row.index, column);

    return found ? found : "";
}

static bool is(struct row row, const char *column, const char *value)
{
    return strcmp(text(row, column), value) == 0;
}

static bool number(int64_t *out, struct row row, const char *column)
{
    return defrag_report_number(out, row.report, row.table, row.index, column);
}

static void add_words(struct table *table, struct row row, const char *column,
                      struct defrag_words (*words)(int64_t))
{
    int64_t value = 0;

    table_add(table, PLAIN, "%s", number(&value, row, column) ? words(value).text : "-");
}

static void add_reclaimable(struct table *table, struct row row, const char *size_column,
                            const char *in_use_column)
{
    int64_t size = 0;
    int64_t in_use = 0;
    bool known = number(&size, row, size_column) && number(&in_use, row, in_use_column);

    table_add(table, PLAIN, "%s", known ? defrag_size_words(size - in_use).text : "-");
}

static void add_quota_bar(struct table *table, struct row row)
{
    int64_t size = 0;
    int64_t quota = 0;
    char bar[BAR_WIDTH + 1] = "";

    if (!number(&size, row, "size") || !number(&quota, row, "quota") || quota == 0) {
        table_add(table, PLAIN, "%s",
                  size == 0                      ? "-"
                  : number(&quota, row, "quota") ? "no quota"
                                                 : "quota unknown");
        return;
    }

    int64_t in_use = size;
    number(&in_use, row, "in_use");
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

static bool is_well(struct row row)
{
    return is(row, "health", "healthy") || is(row, "health", "connected");
}

static void show_status(FILE *out, struct table *table, const struct defrag_report *report)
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
        table_add(table, BOLD, "%s", text(row, "name"));
        table_add(table, PLAIN, "%s", text(row, "role"));
        table_add(table, is_well(row) ? GREEN : RED, "%s", text(row, "health"));
        table_add(table, PLAIN, "%.12s", *text(row, "version") ? text(row, "version") : "-");
        add_words(table, row, "size", defrag_size_words);
        add_reclaimable(table, row, "size", "in_use");
        add_quota_bar(table, row);
    }
    table_print(out, table, 0);
}

static const char *basis_words(struct row row)
{
    return is(row, "forecast_basis", "OwnHistory") ? "its own earlier defragmentations"
           : is(row, "forecast_basis", "PeerHistory")
               ? "a peer's earlier defragmentations"
               : "a default rate of 100 MiB/s, as none has been measured";
}

/* One line for each basis, naming its members unless it is everyone's. */
static void show_bases(FILE *out, const struct defrag_report *report)
{
    static const char *const bases[] = { "OwnHistory", "PeerHistory", "DefaultRate" };

    for (size_t i = 0; i < sizeof(bases) / sizeof(bases[0]); i++) {
        char names[1024] = "";
        const char *words = NULL;

        EACH_ROW (row, report, DEFRAG_MEMBERS) {
            if (!is(row, "forecast_basis", bases[i]))
                continue;
            snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
                     words ? ", " : "", text(row, "name"));
            words = basis_words(row);
        }
        snprintf(names + strlen(names), sizeof(names) - strlen(names), ": going by %s",
                 words ? words : "");
        if (words)
            print_labelled(out, DIM, "Pause of ", names);
    }
}

static void add_forecast(struct table *table, struct row row)
{
    int64_t low = 0;
    int64_t high = 0;

    if (number(&low, row, "forecast_low_ms") && number(&high, row, "forecast_high_ms"))
        table_add(table, PLAIN, "%s-%s", defrag_time_words(low).text, defrag_time_words(high).text);
    else
        table_add(table, PLAIN, "-");
    add_words(table, row, "disk_needed", defrag_size_words);
}

static void show_plan(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "#",           "MEMBER",       "ROLE",
                                            ">SIZE",       ">RECLAIMABLE", ">PAUSE",
                                            ">NEEDS DISK", "WHY",          NULL };
    int turn = 0;

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        bool due = is(row, "outcome", "Pending") && is_well(row);

        if (due)
            table_add(table, PLAIN, "%d", ++turn);
        else
            table_add(table, DIM, "-");
        table_add(table, BOLD, "%s", text(row, "name"));
        table_add(table, PLAIN, "%s", text(row, "role"));
        add_words(table, row, "size_before", defrag_size_words);
        add_reclaimable(table, row, "size_before", "in_use_before");
        add_forecast(table, row);
        if (is(row, "reason", "Unhealthy"))
            table_add(table, RED, "%s", text(row, "health"));
        else
            table_add(table, due ? GREEN : DIM, "%s: %s", due ? "due" : "skip", text(row, "why"));
    }
    table_print(out, table, 1);
    show_bases(out, report);
}

static void add_result(struct table *table, struct row row)
{
    if (is(row, "outcome", "Defragmented"))
        table_add(table, GREEN, "defragmented");
    else if (is(row, "outcome", "Failed"))
        table_add(table, RED, "failed: %s", text(row, "why"));
    else if (is(row, "outcome", "Pending"))
        table_add(table, YELLOW, "not started%s%s", is_well(row) ? "" : ": ",
                  is_well(row) ? "" : text(row, "health"));
    else
        table_add(table, DIM, "skipped: %s", text(row, "why"));
}

static void show_run(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "MEMBER",     "ROLE",   ">BEFORE", ">AFTER",
                                            ">RECLAIMED", ">PAUSE", "RESULT",  NULL };

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        int64_t reclaimed = 0;

        table_add(table, BOLD, "%s", text(row, "name"));
        table_add(table, PLAIN, "%s", text(row, "role"));
        add_words(table, row, "size_before", defrag_size_words);
        add_words(table, row, "size_after", defrag_size_words);
        if (number(&reclaimed, row, "reclaimed") && reclaimed < 0)
            table_add(table, YELLOW, "grew %s", defrag_size_words(-reclaimed).text);
        else
            add_words(table, row, "reclaimed", defrag_size_words);
        add_words(table, row, "pause_ms", defrag_time_words);
        add_result(table, row);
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
        number(&keys, row, "keys");
        table_add(table, PLAIN, "%s", text(row, "prefix"));
        table_add(table, PLAIN, "%" PRId64, keys);
        add_words(table, row, "bytes", defrag_size_words);
    }
    number(&keys, summary, "live_keys");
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

    fprintf(out, "\nCluster %s", text(summary, "cluster"));
    if (number(&value, summary, "revision"))
        fprintf(out, " at revision %" PRId64, value);
    if (number(&value, summary, "kept_revisions"))
        fprintf(out, ", keeping %" PRId64 " older revision%s", value, value == 1 ? "" : "s");
    fputc('\n', out);
    EACH_ROW (row, report, DEFRAG_ALARMS) {
        snprintf(line, sizeof(line), "%s on %s", text(row, "type"), text(row, "member"));
        print_labelled(out, RED, "Alarm: ", line);
    }
    if (*text(summary, "lock_holder"))
        print_labelled(out, YELLOW, "Lock: ", text(summary, "lock_holder"));
    if (*text(summary, "inflight"))
        print_labelled(out, YELLOW, "In flight: ", text(summary, "inflight"));
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        snprintf(line, sizeof(line), "%s: %s", text(row, "name"), text(row, "problem"));
        if (*text(row, "problem") && !strstr(text(summary, "message"), text(row, "problem")))
            print_labelled(out, RED, "Problem: ", line);
    }
}

bool show_tables(FILE *out, const struct defrag_report *report, enum defrag_command command)
{
    static struct table table;

    if (defrag_report_rows(report, DEFRAG_MEMBERS) == 0)
        return false;
    if (command == DEFRAG_RUN) {
        show_run(out, &table, report);
    } else if (command == DEFRAG_PLAN) {
        show_plan(out, &table, report);
    } else {
        show_status(out, &table, report);
        if (defrag_report_rows(report, DEFRAG_PREFIXES) > 0)
            show_prefixes(out, &table, report);
        show_cluster(out, report);
    }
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
