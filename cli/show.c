/* Prints a report's tables and its conclusion. */
#include "show.h"

bool show_tables(FILE *out, const struct defrag_report *report, enum defrag_command command)
{
    static struct table table;

    if (command == DEFRAG_HOLD || (defrag_report_rows(report, DEFRAG_MEMBERS) == 0 &&
                                   defrag_report_rows(report, DEFRAG_CONTENTS) == 0))
        return false;
    (command == DEFRAG_RUN    ? show_run
     : command == DEFRAG_PLAN ? show_plan
                              : show_status)(out, &table, report);
    fputc('\n', out);
    return true;
}

void show_conclusion(FILE *out, const struct defrag_error *result, bool attention)
{
    if (result->code == DEFRAG_OK)
        print_labelled(out, attention ? YELLOW : GREEN,
                       attention ? "Attention: " : "OK: ", result->message);
    else if (result->code == DEFRAG_EDEFERRED)
        print_labelled(out, YELLOW, "Not now: ", result->message);
    else if (result->code == DEFRAG_ECANCELLED)
        print_labelled(out, YELLOW, "Stopped: ", result->message);
    else
        print_labelled(out, RED, "Error: ", result->message);
    /* Lines of a hint are never broken, so that a command can be copied. */
    if (result->hint[0])
        fprintf(out, "%s\n", result->hint);
}
