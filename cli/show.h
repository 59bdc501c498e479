/* A report for people. */
#ifndef SHOW_H
#define SHOW_H

#include <defrag.h>
#include <stdio.h>

/* Returns false if there was nothing to put into a table. */
bool show_tables(FILE *out, const struct defrag_report *report, enum defrag_command command);

/* What came of it, and what to do next. */
void show_conclusion(FILE *out, const struct defrag_error *result, bool attention);

#endif
