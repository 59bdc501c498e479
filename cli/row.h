/* Reading a report, row by row. */
#ifndef ROW_H
#define ROW_H

#include "table.h"

#include <defrag.h>

/* One row of one of the report's tables. */
struct row {
    const struct defrag_report *report;
    enum defrag_table table;
    size_t index;
};

#define EACH_ROW(row, from, which)                                                                 \
    for (struct row row = { from, which, 0 }; (row).index < defrag_report_rows(from, which);       \
         (row).index++)

/* Empty where there is none. */
const char *row_text(struct row row, const char *column);
bool row_is(struct row row, const char *column, const char *value);
bool row_number(int64_t *out, struct row row, const char *column);
bool row_is_well(struct row member);

/* These add one cell, which is "-" where nothing was measured. */
void add_words(struct table *table, struct row row, const char *column,
               struct defrag_words (*words)(int64_t));
void add_reclaimable(struct table *table, struct row row, const char *size_column,
                     const char *in_use_column);

#endif
