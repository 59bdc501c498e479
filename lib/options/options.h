/* The options handle. table.c ties each of its fields to a name. */
#ifndef DFG_OPTIONS_OPTIONS_H
#define DFG_OPTIONS_OPTIONS_H

#include "options/settings.h"
#include "util/caller.h"
#include "util/text.h"

struct dfg_option;

/* Parses text into the option's field, which borrows it. label names the flag or variable. */
enum defrag_code dfg_option_parse(struct defrag_options *options, const struct dfg_option *option,
                                  const char *text, const char *label, struct defrag_error *err);
/* Marks the field as not given, for an option without a default. */
void dfg_option_clear(struct defrag_options *options, const struct dfg_option *option);

#define DFG_MAX_OPTIONS 80

/* Where a value came from, in rising order of precedence. */
enum dfg_source { DFG_DEFAULT, DFG_FROM_ETCDCTL, DFG_FROM_VARIABLE, DFG_FROM_FLAG };

/* The handle owns the strings in given[], and the settings borrow them. */
struct defrag_options {
    struct dfg_connection_settings connection;
    struct dfg_sweep_settings sweep;
    struct dfg_command_settings command;
    struct dfg_hold_settings hold;
    struct dfg_kube_settings kube;
    struct dfg_controller_settings controller;
    struct dfg_caller caller;

    unsigned ignored_variables; /* A bit for each such variable of environment.c that is set. */

    char *given[DFG_MAX_OPTIONS];
    enum dfg_source source[DFG_MAX_OPTIONS];
};

enum dfg_source dfg_option_source(const struct defrag_options *options, const char *name);
bool dfg_option_is_flag(const struct defrag_options *options, const char *name);

struct dfg_option;

/* Checks and copies the value. label names the flag or variable in an error. */
enum defrag_code dfg_option_store(struct defrag_options *options, const struct dfg_option *option,
                                  const char *value, enum dfg_source source, const char *label,
                                  struct defrag_error *err);

/* Whether endpoints, a preset or any credential was given. Timeouts do not count. */
bool dfg_options_name_a_cluster(const struct defrag_options *options);
/* The strongest source among those options. */
enum dfg_source dfg_options_cluster_source(const struct defrag_options *options);

/* -A and -l, as status takes them: only from flags. A reconciler's pod has their variables, and
 * there they select runs and policies. The selector may be NULL. */
bool dfg_fleet_spans_namespaces(const struct defrag_options *options);
const char *dfg_fleet_selector(const struct defrag_options *options);

/* Refuses options that contradict each other, and flags that belong to another command. */
enum defrag_code dfg_options_check(const struct defrag_options *options,
                                   enum defrag_command command, struct defrag_error *err);
/* The same for run --watch. */
enum defrag_code dfg_options_check_watch(const struct defrag_options *options,
                                         struct defrag_error *err);
/* The same for the status of a fleet. */
enum defrag_code dfg_options_check_fleet(const struct defrag_options *options,
                                         struct defrag_error *err);

#endif
