/* Tables, and the rows of a report. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "terminal.h"

#include <defrag.h>

#define TABLE_COLUMNS 10
#define TABLE_ROWS 40

struct table_cell {
    char text[320];
    enum colour colour;
};

/* Starts zeroed. */
struct table {
    int columns, rows, filled;
    bool right[TABLE_COLUMNS];
    struct table_cell cells[TABLE_ROWS][TABLE_COLUMNS];
};

/* Headings, ended by NULL. One that starts with '>' has its column aligned to the right. */
void table_start(struct table *table, const char *const *headings);
/* Fills the next cell, row after row. */
__attribute__((format(printf, 3, 4))) void table_add(struct table *table, enum colour colour,
                                                     const char *format, ...);
/* Shortens the cells of one column in their middle, as far as it takes to fit. */
void table_print(FILE *out, const struct table *table, int flexible_column);

/* Adds the cells of one row. Returns false past the last. */
typedef bool row_adder(struct table *table, const void *context, size_t index);
/* Prints any number of rows under the headings. Each is made twice: to measure, then to print. */
void table_print_long(FILE *out, struct table *table, int flexible_column, row_adder *add_row,
                      const void *context);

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
