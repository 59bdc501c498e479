/* Prints what a program that was built against the released header sees of the library.
 *
 *   surface options            the option table
 *   surface get NAME...        the value of each option, after reading the environment
 *   surface cells URL CELL...  the kind of each TABLE:COLUMN after a run, or else in status
 */
#include <defrag.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static enum defrag_code print_options(void)
{
    const struct defrag_option_info *info;

    for (size_t i = 0; (info = defrag_option_at(i)); i++)
        printf("%s %c %s %s %u\n", info->name, info->letter ? info->letter : '-',
               or_dash(info->argument), or_dash(info->fallback), info->commands);
    return DEFRAG_OK;
}

static enum defrag_code print_values(struct defrag_options *options, char **names,
                                     struct defrag_error *err)
{
    if (defrag_options_read_environment(options, err) != DEFRAG_OK)
        return err->code;
    for (; *names; names++)
        printf("%s\n", or_dash(defrag_options_get(options, *names)));
    return DEFRAG_OK;
}

static const char *kind_of(const struct defrag_report *report, const char *cell)
{
    char *colon;
    enum defrag_table table = (enum defrag_table)strtol(cell, &colon, 10);
    int64_t number;

    if (defrag_report_number(&number, report, table, 0, colon + 1))
        return "number";
    return defrag_report_text(report, table, 0, colon + 1) ? "text" : NULL;
}

static enum defrag_code print_cells(struct defrag_options *options, const char *url, char **cells,
                                    struct defrag_error *err)
{
    struct defrag_report *run = NULL, *status = NULL;
    bool failed = defrag_options_set(options, "endpoints", url, err) ||
                  defrag_options_read_environment(options, err) || defrag_run(&run, options, err) ||
                  defrag_options_set(options, "prefixes", "true", err) ||
                  defrag_status(&status, options, err);

    for (; !failed && *cells; cells++) {
        const char *kind = kind_of(run, *cells);

        printf("%s %s\n", *cells, or_dash(kind ? kind : kind_of(status, *cells)));
    }
    defrag_report_free(run);
    defrag_report_free(status);
    return failed ? err->code : DEFRAG_OK;
}

int main(int argc, char **argv)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err = { DEFRAG_EINVAL, "bad usage", "" };
    enum defrag_code code = DEFRAG_EINVAL;

    if (options && argc == 2 && strcmp(argv[1], "options") == 0)
        code = print_options();
    else if (options && argc > 2 && strcmp(argv[1], "get") == 0)
        code = print_values(options, argv + 2, &err);
    else if (options && argc > 3 && strcmp(argv[1], "cells") == 0)
        code = print_cells(options, argv[2], argv + 3, &err);
    if (code != DEFRAG_OK)
        fprintf(stderr, "%s\n", err.message);
    defrag_options_free(options);
    return (int)code;
}
