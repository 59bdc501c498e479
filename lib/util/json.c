/* JSON trees: parses them within limits, reads and builds them by dotted paths, and prints them. */
#include "util/json.h"

#include "util/text.h"
#include "util/units.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Parses JSON within limits of depth and size, and prints it. */

/* What dfg_json_parse_pruned() keeps of a text that is nested too deep. */
#define PRUNED_DEPTH 32

struct scanner {
    long depth;
    bool quoted, escaped;
};

/* Takes in the next character, and returns how many brackets enclose it. */
static long scan(struct scanner *scanner, char c)
{
    if (scanner->escaped)
        scanner->escaped = false;
    else if (c == '"')
        scanner->quoted = !scanner->quoted;
    else if (scanner->quoted)
        scanner->escaped = c == '\\';
    else if (c == '{' || c == '[')
        return scanner->depth++;
    else if ((c == '}' || c == ']') && scanner->depth > 0)
        scanner->depth--;
    return scanner->depth;
}

struct shape {
    size_t values; /* Those that lie too deep are never parsed, and do not count. */
    bool too_deep;
};

/* One value follows each comma and opening bracket, unless that is closed at once. */
static struct shape measure(const char *text, size_t length)
{
    struct shape shape = { .values = 1 };
    struct scanner scanner = { 0 };

    for (const char *at = text; at < text + length; at++) {
        scan(&scanner, *at);
        if (scanner.depth > DFG_JSON_MAX_DEPTH)
            shape.too_deep = true;
        else if (!scanner.quoted && (*at == '{' || *at == '[' || *at == ','))
            shape.values++;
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

    if (measure(text, length).too_deep)
        return NULL;
    pthread_mutex_lock(&mutex);
    cJSON *json = cJSON_ParseWithLength(text, length);
    pthread_mutex_unlock(&mutex);
    return json;
}

cJSON *dfg_json_parse_pruned(const char *text, size_t length)
{
    cJSON *json = dfg_json_parse(text, length);
    char *copy = json ? NULL : malloc(length + 1);
    struct scanner scanner = { 0 };

    if (!copy)
        return json;
    memcpy(copy, text, length);
    for (size_t i = 0; i < length; i++)
        if (scan(&scanner, text[i]) > PRUNED_DEPTH)
            copy[i] = ' ';
    json = dfg_json_parse(copy, length);
    free(copy);
    return json;
}

/* cJSON indents with tabs, which YAML readers refuse. Tabs within strings are escaped. */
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

/* Reads and builds JSON trees by dotted paths. */

/* Of a repeated key the last one counts, as it does for kubectl. */
static cJSON *child_named(const cJSON *object, const char *key, size_t length)
{
    cJSON *found = NULL;

    if (!cJSON_IsObject(object))
        return NULL;
    for (cJSON *child = object->child; child; child = child->next)
        if (strncmp(child->string, key, length) == 0 && child->string[length] == '\0')
            found = child;
    return cJSON_IsNull(found) ? NULL : found;
}

cJSON *dfg_get(const cJSON *tree, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        cJSON *child = child_named(tree, path, length);

        if (!path[length])
            return child;
        tree = child;
        path += length + 1;
    }
}

cJSON *dfg_get_key(const cJSON *tree, const char *path, const char *key)
{
    return child_named(dfg_get(tree, path), key, strlen(key));
}

const char *dfg_as_string(const cJSON *node)
{
    return node && cJSON_IsString(node) ? node->valuestring : "";
}

const char *dfg_get_string(const cJSON *tree, const char *path)
{
    return dfg_as_string(dfg_get(tree, path));
}

bool dfg_has_string(const cJSON *tree, const char *path, const char *value)
{
    return strcmp(dfg_get_string(tree, path), value) == 0;
}

bool dfg_as_integer(int64_t *out, const cJSON *node)
{
    if (cJSON_IsRaw(node)) {
        char *end = NULL;

        errno = 0;
        *out = strtoll(node->valuestring, &end, 10);
        return errno == 0 && *end == '\0';
    }
    if (!cJSON_IsNumber(node) || !(fabs(node->valuedouble) < 0x1p63))
        return false;
    *out = (int64_t)node->valuedouble;
    return (double)*out == node->valuedouble;
}

int64_t dfg_get_integer(const cJSON *tree, const char *path)
{
    int64_t value = 0;

    return dfg_as_integer(&value, dfg_get(tree, path)) ? value : DFG_UNKNOWN;
}

int64_t dfg_get_time(const cJSON *tree, const char *path)
{
    struct tm date = { 0 };
    const char *rest = strptime(dfg_get_string(tree, path), "%Y-%m-%dT%H:%M:%S", &date);

    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &date))
        return DFG_UNKNOWN;
    int64_t offset = date.tm_gmtoff;
    int64_t seconds = timegm(&date) - offset;
    return seconds < 0 ? DFG_UNKNOWN : seconds;
}

static void invalidate(cJSON *tree, cJSON *lost)
{
    if (tree)
        tree->type = cJSON_Invalid;
    cJSON_Delete(lost);
}

static bool set_child(cJSON *object, const char *key, cJSON *value)
{
    if (!cJSON_IsObject(object) || !value)
        return false;
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    return cJSON_AddItemToObject(object, key, value);
}

/* Makes the objects in the first size bytes of the path. Returns the last, or NULL. */
static cJSON *make_objects(cJSON *tree, const char *path, size_t size)
{
    for (size_t at = 0; tree && at < size;) {
        size_t length = strcspn(path + at, ".");
        cJSON *child = child_named(tree, path + at, length);

        if (!cJSON_IsObject(child)) {
            char key[64];

            snprintf(key, sizeof(key), "%.*s", (int)length, path + at);
            child = cJSON_CreateObject();
            if (!set_child(tree, key, child)) {
                cJSON_Delete(child);
                return NULL;
            }
        }
        tree = child;
        at += length + 1;
    }
    return tree;
}

void dfg_put_key(cJSON *tree, const char *path, const char *key, cJSON *value)
{
    if (!set_child(make_objects(tree, path, strlen(path)), key, value))
        invalidate(tree, value);
}

void dfg_put(cJSON *tree, const char *path, cJSON *value)
{
    const char *dot = strrchr(path, '.');

    if (!set_child(make_objects(tree, path, dot ? (size_t)(dot - path) : 0), dot ? dot + 1 : path,
                   value))
        invalidate(tree, value);
}

void dfg_push(cJSON *tree, const char *path, cJSON *value)
{
    if (!cJSON_IsArray(dfg_get(tree, path)))
        dfg_put(tree, path, cJSON_CreateArray());
    if (!cJSON_AddItemToArray(dfg_get(tree, path), value))
        invalidate(tree, value);
}

void dfg_put_string(cJSON *tree, const char *path, const char *value)
{
    dfg_put(tree, path, cJSON_CreateString(value));
}

void dfg_put_copy(cJSON *tree, const char *path, const cJSON *value)
{
    if (value)
        dfg_put(tree, path, cJSON_Duplicate(value, true));
}

cJSON *dfg_integer(int64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRId64, value);
    return cJSON_CreateRaw(text);
}

void dfg_put_integer(cJSON *tree, const char *path, int64_t value)
{
    if (value != DFG_UNKNOWN)
        dfg_put(tree, path, dfg_integer(value));
}

void dfg_put_time(cJSON *tree, const char *path, int64_t unix_seconds)
{
    if (unix_seconds != DFG_UNKNOWN)
        dfg_put_string(tree, path, dfg_date_words(unix_seconds).text);
}

void dfg_put_micro_time(cJSON *tree, const char *path)
{
    struct timespec now;
    char text[64];

    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(text, sizeof(text), "%.19s.%06ldZ", dfg_date_words(now.tv_sec).text,
             now.tv_nsec / 1000);
    dfg_put_string(tree, path, text);
}
