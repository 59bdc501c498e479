/* The shape of our objects: starts one, and fills a struct from one by tables of fields. */
#include "resources/schema.h"

#include "util/text.h"
#include "util/units.h"
#include "util/yaml.h"

#include <string.h>

/* Filling a struct from a tree, by tables of fields. */

enum defrag_code dfg_schema_refuse(const struct dfg_schema_reader *reader, const cJSON *node,
                                   const char *path, const char *format, ...)
{
    char problem[sizeof(reader->err->message)];
    va_list args;

    va_start(args, format);
    dfg_vformat(problem, sizeof(problem), format, args);
    va_end(args);
    if (!reader->file)
        return dfg_fail(reader->err, DEFRAG_EINVAL, "%s: %s", path, problem);
    return dfg_fail(reader->err, DEFRAG_EINVAL, "%s:%d: %s: %s", reader->file, dfg_yaml_line(node),
                    path, problem);
}

static bool read_names(char *out, const cJSON *list)
{
    int count = cJSON_IsArray(list) ? cJSON_GetArraySize(list) : 0;

    if (count == 0 || count > DFG_MAX_NAMES)
        return false;
    for (const cJSON *item = list->child; item; item = item->next) {
        const char *name = dfg_as_string(item);

        if (!*name || strlen(name) > DFG_MAX_NAME_LENGTH || strpbrk(name, ", "))
            return false;
        out = stpcpy(stpcpy(out, name), item->next ? "," : "");
    }
    return true;
}

/* Returns what is accepted if the node is not that, or else NULL. */
static const char *read_value(void *out, const cJSON *node, enum dfg_field_type type)
{
    int64_t *number = out;
    const char *text = dfg_as_string(node);

    switch (type) {
    case DFG_FIELD_IGNORED:
        return NULL;
    case DFG_FIELD_OBJECT:
        return cJSON_IsObject(node) ? NULL : "a mapping";
    case DFG_FIELD_TEXT:
        *(const char **)out = text;
        return cJSON_IsString(node) ? NULL : "a string; put it in quotes";
    case DFG_FIELD_BOOLEAN:
        *(bool *)out = cJSON_IsTrue(node);
        return cJSON_IsBool(node) ? NULL : "true or false, without quotes";
    case DFG_FIELD_NAMES:
        if (read_names(out, node))
            return NULL;
        return "a list of 1 to 32 member names or IDs, such as [m1, m2], each without a comma or "
               "space; put one that looks like a number in quotes";
    case DFG_FIELD_BIG_COUNT:
        if (dfg_as_integer(number, node) && *number >= 0)
            return NULL;
        return "a whole number, 0 or more, without quotes";
    case DFG_FIELD_TIMEOUT:
        if (dfg_parse_duration(number, text) && *number > 0)
            return NULL;
        return "a duration above zero and up to 87600h, such as 500ms, 30s or 1h30m";
    case DFG_FIELD_COUNT:
        if (dfg_as_integer(number, node) && *number >= 0 && *number <= INT32_MAX)
            return NULL;
        return "a whole number from 0 to 2147483647, without quotes";
    case DFG_FIELD_QUANTITY:
        if ((dfg_as_integer(number, node) || dfg_parse_quantity(number, text)) && *number > 0 &&
            *number < INT64_MAX)
            return NULL;
        return "a size above zero and below 8Ei, such as 200Mi or 209715200";
    case DFG_FIELD_PERCENT:
        return dfg_parse_percent(number, text) ? NULL : "a share from 1% to 100%";
    case DFG_FIELD_DURATION:
        if (!dfg_parse_duration(number, text) || *number < DFG_SECOND)
            return "a duration from 1s to 87600h, such as 1h30m";
        *number /= DFG_SECOND;
    }
    return NULL;
}

/* At the end of a table, moves on to the table that continues it. */
static const struct dfg_field *skip_end(const struct dfg_field *field)
{
    while (field && !field->name)
        field = field->fields;
    return field;
}

static const struct dfg_field *find_field(const struct dfg_field *fields, const char *name)
{
    for (fields = skip_end(fields); fields; fields = skip_end(fields + 1))
        if (strcmp(fields->name, name) == 0)
            break;
    return fields;
}

static enum defrag_code refuse_unknown(const struct dfg_schema_reader *reader, const cJSON *node,
                                       const char *path, const struct dfg_field *fields)
{
    char known[512] = "";

    for (fields = skip_end(fields); fields; fields = skip_end(fields + 1))
        dfg_append(known, sizeof(known), "%s%s", *known ? ", " : "", fields->name);
    dfg_schema_refuse(reader, node, path, "unknown field");
    return dfg_hint(reader->err, "The fields at this level are %s.", known);
}

static enum defrag_code read_field(const struct dfg_schema_reader *reader, const cJSON *node,
                                   const char *path, const struct dfg_field *field)
{
    const char *wanted = read_value((char *)reader->out + field->offset, node, field->type);

    if (wanted && cJSON_IsString(node))
        return dfg_schema_refuse(reader, node, path, "\"%.80s\" is not %s", node->valuestring,
                                 wanted);
    if (wanted && cJSON_IsRaw(node))
        return dfg_schema_refuse(reader, node, path, "%s is not %s", node->valuestring, wanted);
    if (wanted)
        return dfg_schema_refuse(reader, node, path, "must be %s", wanted);
    return field->fields ? dfg_schema_read(reader, node, path, field->fields) : DEFRAG_OK;
}

enum defrag_code dfg_schema_read(const struct dfg_schema_reader *reader, const cJSON *object,
                                 const char *path, const struct dfg_field *fields)
{
    if (!cJSON_IsObject(object))
        return dfg_schema_refuse(reader, object, "the object", "must be a mapping");
    for (const cJSON *node = object->child; node; node = node->next) {
        const struct dfg_field *field = find_field(fields, node->string);
        const cJSON *first = cJSON_GetObjectItemCaseSensitive(object, node->string);
        char below[160];

        dfg_format(below, sizeof(below), "%s%s%s", path, *path ? "." : "", node->string);
        if (reader->file && !field)
            return refuse_unknown(reader, node, below, fields);
        if (reader->file && first != node)
            return dfg_schema_refuse(reader, node, below, "already given in line %d",
                                     dfg_yaml_line(first));
        /* Null counts as absent. But a limit that a template left empty must not widen a run. */
        bool absent = cJSON_IsNull(node) && !(reader->file && field->refuses_null);
        if (field && !absent && read_field(reader, node, below, field) != DEFRAG_OK)
            return reader->err->code;
    }
    return DEFRAG_OK;
}

/* Starts an object of our API group, and gives it an owner. */

cJSON *dfg_resource_new(const char *kind)
{
    cJSON *object = cJSON_CreateObject();

    dfg_put_string(object, "apiVersion", DFG_API_VERSION);
    dfg_put_string(object, "kind", kind);
    return object;
}

void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid)
{
    cJSON *owner = dfg_resource_new(kind);

    dfg_put_string(owner, "name", name);
    dfg_put_string(owner, "uid", uid);
    dfg_put(owner, "controller", cJSON_CreateTrue());
    dfg_push(object, "metadata.ownerReferences", owner);
}
