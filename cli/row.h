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

/* DEFRAG_UNKNOWN where there is none. */
int64_t row_number(struct row row, const char *column);
/* For a row of DEFRAG_MEMBERS. */
const struct defrag_member *row_member(struct row row);

bool is_available(const struct defrag_member *member);
enum colour quota_colour(double percent);

/* These add one cell, which is "-" where nothing was measured. */
void add_size(struct table *table, int64_t bytes);
void add_reclaimable(struct table *table, int64_t size, int64_t in_use);

#endif
