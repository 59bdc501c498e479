/* Reads a report's cells, and formats numbers for a table. */
#include "row.h"

#include <string.h>

const char *row_text(struct row row, const char *column)
{
    const char *found = defrag_report_text(row.report, row.table, row.index, column);

    return found ? found : "";
}

bool row_is(struct row row, const char *column, const char *value)
{
    return strcmp(row_text(row, column), value) == 0;
}

bool row_number(int64_t *out, struct row row, const char *column)
{
    return defrag_report_number(out, row.report, row.table, row.index, column);
}

void add_words(struct table *table, struct row row, const char *column,
               struct defrag_words (*words)(int64_t))
{
    int64_t value = 0;

    table_add(table, PLAIN, "%s", row_number(&value, row, column) ? words(value).text : "-");
}

void add_reclaimable(struct table *table, struct row row, const char *size_column,
                     const char *in_use_column)
{
    int64_t size = 0;
    int64_t in_use = 0;
    bool known = row_number(&size, row, size_column) && row_number(&in_use, row, in_use_column);

    table_add(table, PLAIN, "%s", known ? defrag_size_words(size - in_use).text : "-");
}

bool row_is_well(struct row member)
{
    return row_is(member, "health", "healthy") || row_is(member, "health", "connected");
}
