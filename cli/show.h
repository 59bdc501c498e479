/* A report for people. */
#ifndef CLI_SHOW_H
#define CLI_SHOW_H

#include "table.h"

#include <defrag.h>

/* Returns false if there was nothing to put into a table. */
bool show_tables(FILE *out, const struct defrag_report *report, enum defrag_command command);

/* The fleet has at least one cluster. */
void show_fleet(FILE *out, const struct defrag_fleet *fleet);

/* What came of it, and what to do next. */
void show_conclusion(FILE *out, const struct defrag_error *result, bool attention);

#endif
