/* Reads a report's cells, and formats numbers for a table. */
#include "row.h"

const char *row_text(struct row row, const char *column)
{
    const char *found = defrag_report_text(row.report, row.table, row.index, column);

    return found ? found : "";
}

int64_t row_number(struct row row, const char *column)
{
    int64_t value = DEFRAG_UNKNOWN;

    defrag_report_number(&value, row.report, row.table, row.index, column);
    return value;
}

const struct defrag_member *row_member(struct row row)
{
    return defrag_report_member(row.report, row.index);
}

bool is_available(const struct defrag_member *member)
{
    return member->health == DEFRAG_HEALTHY || member->health == DEFRAG_CONNECTED;
}

enum colour quota_colour(double percent)
{
    return percent >= 90 ? RED : percent > 80 ? YELLOW : GREEN;
}

void add_size(struct table *table, int64_t bytes)
{
    table_add(table, PLAIN, "%s", bytes == DEFRAG_UNKNOWN ? "-" : defrag_size_words(bytes).text);
}

void add_reclaimable(struct table *table, int64_t size, int64_t in_use)
{
    add_size(table,
             size == DEFRAG_UNKNOWN || in_use == DEFRAG_UNKNOWN ? DEFRAG_UNKNOWN : size - in_use);
}
