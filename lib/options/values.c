/* Parses the text of an option into its typed field. */
#include "options/values.h"

#include "options/expression.h"
#include "util/endpoint.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
