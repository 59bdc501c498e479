/* The options handle: parses the text of each option, and keeps where it came from. */
#include "options/options.h"

#include "options/expression.h"
#include "options/table.h"
#include "util/endpoint.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Parses the text of an option into its typed field. */

#define MAX_JOBS 256
#define MAX_NAMESPACE 63

static bool is_one_of(const char *text, const char *choices,
                      int (*compare)(const char *, const char *, size_t))
{
    for (size_t length; (length = strcspn(choices, "|")) > 0; choices += length + 1) {
        if (strlen(text) == length && compare(text, choices, length) == 0)
            return true;
        if (!choices[length])
            break;
    }
    return false;
}

static bool parse_boolean(bool *out, const char *text)
{
    *out = is_one_of(text, "true|t|1|yes|on", strncasecmp);
    return *out || is_one_of(text, "false|f|0|no|off", strncasecmp);
}

static bool parse_count(int64_t *out, const char *text)
{
    return !text[strspn(text, "0123456789")] && dfg_parse_quantity(out, text);
}

/* "0.9" or "90%". Read as a quantity, since strtod follows the caller's locale. */
static bool parse_share(double *out, const char *text)
{
    size_t length = strspn(text, ".0123456789");
    bool percent = strcmp(text + length, "%") == 0;
    char scaled[80];
    int64_t millionths = 0;

    dfg_format(scaled, sizeof(scaled), "%.*se%d", (int)length, text, percent ? 4 : 6);
    if ((text[length] && !percent) || !dfg_parse_quantity(&millionths, scaled))
        return false;
    *out = (double)millionths / 1e6;
    return millionths > 0 && millionths <= 1000000;
}

static bool is_host(const char *text)
{
    struct dfg_endpoint endpoint;
    struct defrag_error err;

    return dfg_endpoint_parse(&endpoint, text, true, &err) == DEFRAG_OK &&
           strcasecmp(endpoint.host, text) == 0;
}

/* Returns NULL, or what would have been accepted. */
static const char *parse_number(int64_t *out, enum dfg_option_type type, const char *text)
{
    switch (type) {
    case DFG_OPTION_SIZE:
        return dfg_parse_size(out, text) && *out > 0
                   ? NULL
                   : "a size above zero and not too large for 63 bits, such as 200Mi, 200MB or "
                     "1.5Gi (m alone means thousandths)";
    case DFG_OPTION_PERCENT:
        return dfg_parse_percent(out, text) ? NULL : "a whole percentage from 1% to 100%";
    case DFG_OPTION_COUNT:
        return parse_count(out, text) ? NULL : "a whole number, 0 or more";
    case DFG_OPTION_JOBS:
        return parse_count(out, text) && *out >= 1 && *out <= MAX_JOBS ? NULL : "1 to 256";
    case DFG_OPTION_TIMEOUT:
        return dfg_parse_duration(out, text) && *out > 0
                   ? NULL
                   : "a duration above zero, such as 500ms, 30s or 1m30s";
    case DFG_OPTION_REST:
        *out = DFG_UNKNOWN;
        return strcmp(text, "auto") == 0 || dfg_parse_duration(out, text)
                   ? NULL
                   : "auto, or a duration such as 0, 30s or 1m30s";
    default:
        return dfg_parse_duration(out, text) ? NULL : "a duration such as 0, 30s, 1m30s or 24h";
    }
}

static const char *check_text(const struct dfg_option *option, const char *text)
{
    if (option->type == DFG_OPTION_CHOICE && !is_one_of(text, option->info.argument, strncmp))
        return option->info.argument;
    if (option->type == DFG_OPTION_HOST && !is_host(text))
        return "a host name without a scheme or port";
    if (option->type == DFG_OPTION_NAMESPACE && strcmp(text, "*") != 0 &&
        (strlen(text) > MAX_NAMESPACE ||
         text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")]))
        return "one namespace, or * for all";
    if (option->type == DFG_OPTION_NAMES && !text[strspn(text, ", ")])
        return "a member's name or ID";
    return *text ? NULL : "a value";
}

static enum defrag_code check_endpoints(const char *text, struct defrag_error *err)
{
    struct dfg_endpoint *endpoints = calloc(DFG_MAX_ENDPOINTS, sizeof(*endpoints));
    size_t count = 0;

    if (!endpoints)
        return dfg_fail_memory(err);

    enum defrag_code code = dfg_endpoint_parse_list(endpoints, &count, text, false, err);
    free(endpoints);
    return code;
}

/* For the values that have a parser of their own, with messages of its own. */
static enum defrag_code check_syntax(enum dfg_option_type type, const char *text, const char *label,
                                     struct defrag_error *err)
{
    struct dfg_expression_facts facts;
    struct defrag_error cause = { 0 };
    enum defrag_code code = DEFRAG_OK;

    if (type == DFG_OPTION_ENDPOINTS)
        code = check_endpoints(text, &cause);
    else if (type == DFG_OPTION_EXPRESSION)
        code = dfg_expression_check(&facts, text, &cause);
    if (code != DEFRAG_OK) {
        *err = cause;
        dfg_format(err->message, sizeof(err->message), "%s: %s", label, cause.message);
    }
    return code;
}

static bool holds_number(enum dfg_option_type type)
{
    return type == DFG_OPTION_SIZE || type == DFG_OPTION_PERCENT || type == DFG_OPTION_COUNT ||
           type == DFG_OPTION_JOBS || type == DFG_OPTION_DURATION || type == DFG_OPTION_TIMEOUT ||
           type == DFG_OPTION_REST;
}

enum defrag_code dfg_option_parse(struct defrag_options *options, const struct dfg_option *option,
                                  const char *text, const char *label, struct defrag_error *err)
{
    void *field = (char *)options + option->offset;
    const char *accepted = NULL;

    if (option->type == DFG_OPTION_BOOLEAN) {
        accepted = parse_boolean(field, text) ? NULL : "true or false";
    } else if (option->type == DFG_OPTION_SHARE) {
        accepted = parse_share(field, text) ? NULL : "a share above 0 and up to 1, as 0.9 or 90%";
    } else if (holds_number(option->type)) {
        accepted = parse_number(field, option->type, text);
    } else {
        accepted = check_text(option, text);
        *(const char **)field = text;
    }
    if (accepted)
        return dfg_fail(err, DEFRAG_EINVAL, "%s: bad value \"%.200s\": expected %s", label, text,
                        accepted);
    return check_syntax(option->type, text, label, err);
}

void dfg_option_clear(struct defrag_options *options, const struct dfg_option *option)
{
    void *field = (char *)options + option->offset;

    /* Booleans and shares always have a default, so they do not get here. */
    if (holds_number(option->type))
        *(int64_t *)field = option->traits & DFG_TRAIT_RULE ? 0 : DFG_UNKNOWN;
    else
        *(const char **)field = NULL;
}

/* The options handle: stores the text of each option, and where it came from. */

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
