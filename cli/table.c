/* Tables: reads a report's cells, and lays them out in aligned columns. */
#include "table.h"

#include <stdarg.h>
#include <string.h>

/* Lays out a table in aligned columns. */

#define GAP 2
#define NARROWEST 10

void table_start(struct table *table, const char *const *headings)
{
    int columns = 0;

    while (headings[columns])
        columns++;
    table->rows = table->filled = 0;
    table->columns = columns;
    for (int column = 0; column < columns; column++) {
        table->right[column] = headings[column][0] == '>';
        table_add(table, DIM, "%s", headings[column] + table->right[column]);
    }
}

void table_add(struct table *table, enum colour colour, const char *format, ...)
{
    va_list args;

    if (table->rows == TABLE_ROWS)
        return;

    struct table_cell *cell = &table->cells[table->rows][table->filled];
    cell->colour = colour;
    va_start(args, format);
    vsnprintf(cell->text, sizeof(cell->text), format, args);
    va_end(args);
    table->filled = (table->filled + 1) % table->columns;
    table->rows += table->filled == 0;
}

/* Names differ at either end: ip-10-0-1-7.eu-west-1.compute.internal, etcd-control-plane-2. */
static void shorten(char *out, size_t size, const char *text, int width)
{
    int excess = text_width(text) - width;

    if (excess <= 0) {
        snprintf(out, size, "%s", text);
        return;
    }

    int head = width / 2;
    const char *tail = text + bytes_within(text, head + excess + 1);
    snprintf(out, size, "%.*s~%s", (int)bytes_within(text, head), text, tail);
}

static void print_row(FILE *out, const struct table *table, int row, const int *widths)
{
    int owed = 0; /* Spaces are written only before text, so that no line ends in them. */

    for (int column = 0; column < table->columns; column++) {
        const struct table_cell *cell = &table->cells[row][column];
        char text[sizeof(cell->text) + 1];

        shorten(text, sizeof(text), cell->text, widths[column]);

        int padding = widths[column] - text_width(text);
        owed += table->right[column] ? padding : 0;
        if (*text) {
            fprintf(out, "%*s", owed, "");
            if (cell->colour != PLAIN)
                set_colour(out, cell->colour);
            fputs(text, out);
            if (cell->colour != PLAIN)
                set_colour(out, PLAIN);
            owed = 0;
        }
        owed += GAP + (table->right[column] ? 0 : padding);
    }
    fputc('\n', out);
}

static void widen(int *widths, const struct table *table)
{
    for (int column = 0; column < table->columns; column++)
        for (int row = 0; row < table->rows; row++)
            if (text_width(table->cells[row][column].text) > widths[column])
                widths[column] = text_width(table->cells[row][column].text);
}

static void fit_line(int *widths, FILE *out, const struct table *table, int flexible_column)
{
    int total = -GAP;

    for (int column = 0; column < table->columns; column++)
        total += widths[column] + GAP;

    int *flexible = &widths[flexible_column];
    int limit = terminal_width(out) > LINE_WIDTH ? terminal_width(out) : LINE_WIDTH;
    if (total > limit && *flexible > NARROWEST)
        *flexible =
            *flexible - (total - limit) > NARROWEST ? *flexible - (total - limit) : NARROWEST;
}

void table_print(FILE *out, const struct table *table, int flexible_column)
{
    int widths[TABLE_COLUMNS] = { 0 };

    widen(widths, table);
    fit_line(widths, out, table, flexible_column);
    for (int row = 0; row < table->rows; row++)
        print_row(out, table, row, widths);
}

void table_print_long(FILE *out, struct table *table, int flexible_column, row_adder *add_row,
                      const void *context)
{
    int widths[TABLE_COLUMNS] = { 0 };

    for (size_t i = 0; add_row(table, context, i); i++) {
        widen(widths, table);
        table->rows = 1;
    }
    fit_line(widths, out, table, flexible_column);
    print_row(out, table, 0, widths);
    for (size_t i = 0; add_row(table, context, i); i++) {
        print_row(out, table, 1, widths);
        table->rows = 1;
    }
}

/* Reads a report's cells, and formats numbers for a table. */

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
