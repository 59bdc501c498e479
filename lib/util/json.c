/* Parses JSON within limits of depth and size, and prints it. */
#include "util/json.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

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
