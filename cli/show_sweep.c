/* Prints the tables of plan and run. */
#include "show.h"

#include "row.h"

#include <string.h>

static const char *basis_words(struct row row)
{
    return row_is(row, "forecast_basis", "OwnHistory") ? "its own earlier defragmentations"
           : row_is(row, "forecast_basis", "PeerHistory")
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
            if (!row_is(row, "forecast_basis", bases[i]))
                continue;
            snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
                     words ? ", " : "", row_text(row, "name"));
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

    if (row_number(&low, row, "forecast_low_ms") && row_number(&high, row, "forecast_high_ms"))
        table_add(table, PLAIN, "%s-%s", defrag_time_words(low).text, defrag_time_words(high).text);
    else
        table_add(table, PLAIN, "-");
    add_words(table, row, "disk_needed", defrag_size_words);
}

void show_plan(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "#",           "MEMBER",       "ROLE",
                                            ">SIZE",       ">RECLAIMABLE", ">PAUSE",
                                            ">NEEDS DISK", "WHY",          NULL };
    int turn = 0;

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        bool due = row_is(row, "outcome", "Pending") && row_is_well(row);

        if (due)
            table_add(table, PLAIN, "%d", ++turn);
        else
            table_add(table, DIM, "-");
        table_add(table, BOLD, "%s", row_text(row, "name"));
        table_add(table, PLAIN, "%s", row_text(row, "role"));
        add_words(table, row, "size_before", defrag_size_words);
        add_reclaimable(table, row, "size_before", "in_use_before");
        add_forecast(table, row);
        if (row_is(row, "reason", "Unhealthy"))
            table_add(table, RED, "%s", row_text(row, "health"));
        else
            table_add(table, due ? GREEN : DIM, "%s: %s", due ? "due" : "skip",
                      row_text(row, "why"));
    }
    table_print(out, table, 1);
    show_bases(out, report);
}

static void add_result(struct table *table, struct row row)
{
    if (row_is(row, "outcome", "Defragmented"))
        table_add(table, GREEN, "defragmented");
    else if (row_is(row, "outcome", "Failed"))
        table_add(table, RED, "failed: %s", row_text(row, "why"));
    else if (row_is(row, "outcome", "Pending"))
        table_add(table, YELLOW, "not started%s%s", row_is_well(row) ? "" : ": ",
                  row_is_well(row) ? "" : row_text(row, "health"));
    else
        table_add(table, DIM, "skipped: %s", row_text(row, "why"));
}

void show_run(FILE *out, struct table *table, const struct defrag_report *report)
{
    static const char *const headings[] = { "MEMBER",     "ROLE",   ">BEFORE", ">AFTER",
                                            ">RECLAIMED", ">PAUSE", "RESULT",  NULL };

    table_start(table, headings);
    EACH_ROW (row, report, DEFRAG_MEMBERS) {
        int64_t reclaimed = 0;

        table_add(table, BOLD, "%s", row_text(row, "name"));
        table_add(table, PLAIN, "%s", row_text(row, "role"));
        add_words(table, row, "size_before", defrag_size_words);
        add_words(table, row, "size_after", defrag_size_words);
        if (row_number(&reclaimed, row, "reclaimed") && reclaimed < 0)
            table_add(table, YELLOW, "grew %s", defrag_size_words(-reclaimed).text);
        else
            add_words(table, row, "reclaimed", defrag_size_words);
        add_words(table, row, "pause_ms", defrag_time_words);
        add_result(table, row);
    }
    table_print(out, table, 0);
}
