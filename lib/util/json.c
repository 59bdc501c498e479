#include "util/json.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct shape {
    size_t values;
    int depth;
};

/* One value follows each comma and opening bracket, unless that is closed at once. */
static struct shape measure(const char *text, size_t length)
{
    struct shape shape = { .values = 1 };
    int depth = 0;
    bool quoted = false;

    for (size_t i = 0; i < length && depth <= DFG_JSON_MAX_DEPTH; i++) {
        bool opens = !quoted && (text[i] == '{' || text[i] == '[');

        shape.values += opens || (!quoted && text[i] == ',');
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else if (opens && ++depth > shape.depth)
            shape.depth = depth;
        else if ((text[i] == '}' || text[i] == ']') && depth > 0)
            depth--;
    }
    return shape;
}

size_t dfg_json_parsed_size(const char *text, size_t length)
{
    /* A node, its name and its text are three allocations. */
    const size_t allocator_overhead = 48;

    return length + measure(text, length).values * (sizeof(cJSON) + allocator_overhead);
}

cJSON *dfg_json_parse(const char *text, size_t length)
{
    /* Every parse writes cJSON's global error, even one that succeeds. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    if (measure(text, length).depth > DFG_JSON_MAX_DEPTH)
        return NULL;
    pthread_mutex_lock(&mutex);
    cJSON *json = cJSON_ParseWithLength(text, length);
    pthread_mutex_unlock(&mutex);
    return json;
}

bool dfg_json_add_integer(cJSON *object, const char *name, int64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRId64, value);
    return cJSON_AddRawToObject(object, name, text) != NULL;
}

const char *dfg_json_string(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));

    return text ? text : "";
}

char *dfg_json_write(const cJSON *document)
{
    char *tabbed = cJSON_Print(document);
    char *text = tabbed ? malloc(2 * strlen(tabbed) + 2) : NULL, *end = text;

    for (const char *at = tabbed; text && *at; at++) {
        if (*at == '\t')
            end = stpcpy(end, at[-1] == ':' ? " " : "  ");
        else
            *end++ = *at;
    }
    if (text)
        memcpy(end, "\n", 2);
    free(tabbed);
    return text;
}
