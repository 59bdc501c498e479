/* The options handle: stores the text of each option, and where it came from. */
#include "options/options.h"

#include "options/table.h"
#include "options/values.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VALUE 16384

static void set_default(struct defrag_options *options, const struct dfg_option *option)
{
    struct defrag_error err;

    if (option->info.fallback && !(option->traits & DFG_TRAIT_LATE_DEFAULT))
        dfg_option_parse(options, option, option->info.fallback, option->info.name, &err);
    else
        dfg_option_clear(options, option);
}

struct defrag_options *defrag_options_new(void)
{
    struct defrag_options *options = calloc(1, sizeof(*options));

    for (size_t i = 0; options && i < dfg_option_count; i++)
        set_default(options, &dfg_option_table[i]);
    return options;
}

struct defrag_options *defrag_options_copy(const struct defrag_options *options)
{
    struct defrag_options *copy = malloc(sizeof(*copy));
    struct defrag_error err;

    if (!copy)
        return NULL;
    *copy = *options;
    memset(copy->given, 0, sizeof(copy->given));
    for (size_t i = 0; i < dfg_option_count; i++) {
        if (!options->given[i])
            continue;
        if (!(copy->given[i] = strdup(options->given[i]))) {
            defrag_options_free(copy);
            return NULL;
        }
        /* Parsing again makes the field borrow from the copy. */
        dfg_option_parse(copy, &dfg_option_table[i], copy->given[i], "", &err);
    }
    return copy;
}

void defrag_options_free(struct defrag_options *options)
{
    for (size_t i = 0; options && i < dfg_option_count; i++)
        dfg_free_secret(options->given[i]);
    free(options);
}

/* A trimmed copy, after the earlier value if the option is a list. */
static char *copy_value(const struct dfg_option *option, const char *earlier, const char *value)
{
    bool list = option->type == DFG_OPTION_ENDPOINTS || option->type == DFG_OPTION_NAMES;
    char *copy = strdup(value);
    char *joined = NULL;

    if (!copy || option->type == DFG_OPTION_SECRET)
        return copy;

    const char *trimmed = dfg_trim(copy);
    bool adds = list && earlier && *trimmed;
    if (asprintf(&joined, "%s%s%s", adds ? earlier : "", adds ? "," : "", trimmed) < 0)
        joined = NULL;
    free(copy);
    return joined;
}

enum defrag_code dfg_option_store(struct defrag_options *options, const struct dfg_option *option,
                                  const char *value, enum dfg_source source, const char *label,
                                  struct defrag_error *err)
{
    size_t index = dfg_option_index(option);
    struct defrag_options changed = *options;

    if (!*value && (option->traits & DFG_TRAIT_MAY_BE_EMPTY))
        return defrag_options_unset(options, option->info.name, err);
    if (strlen(value) > MAX_VALUE)
        return dfg_fail(err, DEFRAG_EINVAL, "%s: the value is over %d bytes", label, MAX_VALUE);

    const char *earlier = options->source[index] == source ? options->given[index] : NULL;
    char *text = copy_value(option, earlier, value);
    if (!text)
        return dfg_fail_memory(err);
    if (dfg_option_parse(&changed, option, text, label, err) != DEFRAG_OK) {
        dfg_free_secret(text);
        return err->code;
    }
    dfg_free_secret(options->given[index]);
    *options = changed;
    options->given[index] = text;
    options->source[index] = source;
    return DEFRAG_OK;
}

enum defrag_code defrag_options_set(struct defrag_options *options, const char *name,
                                    const char *value, struct defrag_error *err)
{
    const struct dfg_option *option = dfg_option_find(name);
    char label[64];

    if (!option)
        return dfg_fail(err, DEFRAG_EINVAL, "unknown option \"%s\"", name);
    dfg_format(label, sizeof(label), "--%s", name);
    return dfg_option_store(options, option, value ? value : "", DFG_FROM_FLAG, label, err);
}

enum defrag_code defrag_options_unset(struct defrag_options *options, const char *name,
                                      struct defrag_error *err)
{
    const struct dfg_option *option = dfg_option_find(name);

    if (!option)
        return dfg_fail(err, DEFRAG_EINVAL, "unknown option \"%s\"", name);
    set_default(options, option);
    dfg_free_secret(options->given[dfg_option_index(option)]);
    options->given[dfg_option_index(option)] = NULL;
    options->source[dfg_option_index(option)] = DFG_DEFAULT;
    return DEFRAG_OK;
}

const char *defrag_options_get(const struct defrag_options *options, const char *name)
{
    const struct dfg_option *option = dfg_option_find(name);

    if (!option)
        return NULL;

    const char *given = options->given[dfg_option_index(option)];
    if (option->type == DFG_OPTION_BOOLEAN)
        return *((const bool *)options + option->offset) ? "true" : "false";
    if (option->type == DFG_OPTION_SECRET)
        return given && given == options->connection.user && !strchr(given, ':') ? given : NULL;
    return given ? given : option->info.fallback;
}

bool defrag_options_need_password(const struct defrag_options *options)
{
    return options->connection.user && !strchr(options->connection.user, ':') &&
           !options->connection.password && !options->connection.password_file;
}

void defrag_options_observe(struct defrag_options *options, defrag_observer *observer,
                            void *context)
{
    options->caller.observer = observer;
    options->caller.observer_context = context;
}

void defrag_options_hook(struct defrag_options *options, defrag_hook *before, defrag_hook *after,
                         void *context)
{
    options->sweep.hooks.before = before;
    options->sweep.hooks.after = after;
    options->sweep.hooks.context = context;
}

void defrag_options_cancel_by(struct defrag_options *options, const struct defrag_cancel *cancel)
{
    options->caller.cancel = cancel;
}

enum dfg_source dfg_option_source(const struct defrag_options *options, const char *name)
{
    return options->source[dfg_option_index(dfg_option_find(name))];
}

bool dfg_option_is_flag(const struct defrag_options *options, const char *name)
{
    return dfg_option_source(options, name) == DFG_FROM_FLAG;
}

enum dfg_source dfg_options_cluster_source(const struct defrag_options *options)
{
    enum dfg_source strongest = DFG_DEFAULT;

    for (size_t i = 0; i < dfg_option_count; i++)
        if ((dfg_option_table[i].traits & DFG_TRAIT_CLUSTER) && options->given[i] &&
            options->source[i] > strongest)
            strongest = options->source[i];
    return strongest;
}

bool dfg_options_name_a_cluster(const struct defrag_options *options)
{
    return dfg_options_cluster_source(options) != DFG_DEFAULT;
}

bool dfg_fleet_spans_namespaces(const struct defrag_options *options)
{
    return dfg_option_is_flag(options, "all-namespaces") && options->kube.all_namespaces;
}

const char *dfg_fleet_selector(const struct defrag_options *options)
{
    return dfg_option_is_flag(options, "selector") ? options->kube.selector : NULL;
}

bool defrag_options_select_fleet(const struct defrag_options *options)
{
    return dfg_fleet_spans_namespaces(options) || dfg_fleet_selector(options);
}
