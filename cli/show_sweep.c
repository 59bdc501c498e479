/* Prints the tables of plan and run. */
#include "show.h"

#include "row.h"

#include <string.h>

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

void show_plan(FILE *out, struct table *table, const struct defrag_report *report)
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

void show_run(FILE *out, struct table *table, const struct defrag_report *report)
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
