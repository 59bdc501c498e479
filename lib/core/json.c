#include "core/json.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static bool is_shallow(const char *text, size_t length)
{
    int depth = 0;
    bool quoted = false;

    for (size_t i = 0; i < length && depth <= DFG_JSON_MAX_DEPTH; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else if (text[i] == '{' || text[i] == '[')
            depth++;
        else if ((text[i] == '}' || text[i] == ']') && depth > 0)
            depth--;
    }
    return depth <= DFG_JSON_MAX_DEPTH;
}

cJSON *dfg_json_parse(const char *text, size_t length)
{
    /* Every parse writes cJSON's global error, even one that succeeds. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    if (!is_shallow(text, length))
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
