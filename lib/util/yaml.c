/* Parses YAML into JSON trees, within limits of size and depth, and writes such trees as YAML. */
#include "util/yaml.h"

#include "util/json.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

/* An alias counts at its expanded size, so a small file cannot expand into a huge one. */
#define MAX_NODES 500000
#define MAX_EXPANDED_BYTES (4 * DFG_YAML_MAX_BYTES)
#define MAX_ANCHORS 256
#define MAX_MERGED_KEYS 256
/* libyaml compares each %TAG with all before it, and copies its prefix for each node that uses it.
 */
#define MAX_TAG_DIRECTIVES 16
#define MAX_TAG_DIRECTIVE_BYTES 256

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *name;
    size_t nodes, bytes;
    cJSON *anchors; /* Copies of the nodes, by name. */
    struct defrag_error *err;
};

/* cJSON has no room for data of ours, but valueint is a leftover that nothing else reads. */
int dfg_yaml_line(const cJSON *node)
{
    return node && !cJSON_IsNumber(node) ? node->valueint : 0;
}

static bool refuse(struct reader *reader, const char *problem)
{
    dfg_fail(reader->err, DEFRAG_EINVAL, "%s:%zu: %s", reader->name,
             reader->event.start_mark.line + 1, problem);
    return false;
}

static bool out_of_memory(struct reader *reader)
{
    dfg_fail_memory(reader->err);
    return false;
}

static bool advance(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;

    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    if (parser->error == YAML_MEMORY_ERROR)
        return out_of_memory(reader);
    if (parser->error == YAML_READER_ERROR)
        dfg_fail(reader->err, DEFRAG_EINVAL, "%s: byte %zu: not UTF-8 or UTF-16 text: %s",
                 reader->name, parser->problem_offset, parser->problem);
    else
        dfg_fail(reader->err, DEFRAG_EINVAL, "%s:%zu: not valid YAML: %s", reader->name,
                 parser->problem_mark.line + 1, parser->problem);
    if (parser->error == YAML_SCANNER_ERROR)
        dfg_hint(reader->err, "Indent with spaces, not tabs, and quote a value that starts with * "
                              "or @ or holds \": \".");
    return false;
}

static bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);

    while (*list) {
        size_t span = strcspn(list, " ");

        if (span == length && strncmp(list, word, length) == 0)
            return true;
        list += span + (list[span] == ' ');
    }
    return false;
}

/* A word is a number if it is one without its underscores. Fractions keep their text. */
static cJSON *number_or_string(const char *word)
{
    char digits[64], *end = NULL;
    size_t length = 0;

    if (strlen(word) >= sizeof(digits) || !strchr("+-.0123456789", *word))
        return cJSON_CreateString(word);
    for (const char *at = word; *at; at++)
        if (*at != '_')
            digits[length++] = *at;
    digits[length] = '\0';

    errno = 0;
    int64_t integer = strtoll(digits, &end, 0);
    if (errno == 0 && *end == '\0')
        return dfg_integer(integer);
    (void)strtod(digits, &end);
    bool decimal = *end == '\0' && strspn(digits, "+-.0123456789eE") == length;
    return decimal ? cJSON_CreateRaw(digits) : cJSON_CreateString(word);
}

static cJSON *scalar_of(const yaml_event_t *event)
{
    const char *word = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;

    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
        (tag && strcmp(tag, YAML_STR_TAG) == 0))
        return cJSON_CreateString(word);
    if (!*word || is_one_of(word, "~ null Null NULL"))
        return cJSON_CreateNull();
    if (is_one_of(word, "true True TRUE yes Yes YES y Y on On ON"))
        return cJSON_CreateTrue();
    if (is_one_of(word, "false False FALSE no No NO n N off Off OFF"))
        return cJSON_CreateFalse();
    return number_or_string(word);
}

/* Counts a node and all below it against the limits. */
static bool count_node(struct reader *reader, const cJSON *node, int depth)
{
    reader->bytes += node->valuestring ? strlen(node->valuestring) : 0;
    reader->bytes += node->string ? strlen(node->string) : 0;
    if (depth > DFG_JSON_MAX_DEPTH)
        return refuse(reader, "nested more than 64 levels deep");
    if (++reader->nodes > MAX_NODES || reader->bytes > MAX_EXPANDED_BYTES)
        return refuse(reader, "more than 500000 values or 32 MiB, with aliases written out");
    for (const cJSON *child = node->child; child; child = child->next)
        if (!count_node(reader, child, depth + 1))
            return false;
    return true;
}

static bool read_node(cJSON **out, struct reader *reader, int depth);

/* Keys that the mapping has, or gets later, win over those of "<<". */
static bool merge(cJSON *mapping, cJSON *source, struct reader *reader)
{
    if (cJSON_IsArray(source)) {
        for (cJSON *each = source->child; each; each = each->next)
            if (!merge(mapping, each, reader))
                return false;
        return true;
    }
    if (!cJSON_IsObject(source) ||
        cJSON_GetArraySize(source) + cJSON_GetArraySize(mapping) > MAX_MERGED_KEYS)
        return refuse(reader, "<< takes mappings, of 256 keys at most in all");
    while (source->child) {
        cJSON *entry = cJSON_DetachItemViaPointer(source, source->child);

        if (cJSON_GetObjectItemCaseSensitive(mapping, entry->string))
            cJSON_Delete(entry);
        else
            cJSON_AddItemToArray(mapping, entry); /* It keeps its key. */
    }
    return true;
}

static bool read_entry(cJSON *mapping, cJSON *merges, struct reader *reader, int depth)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be a word; is this a template that was not rendered?");

    int line = (int)reader->event.start_mark.line + 1;
    char *key = strdup((const char *)reader->event.data.scalar.value);
    cJSON *value = NULL;
    bool ok = key ? advance(reader) && read_node(&value, reader, depth) : out_of_memory(reader);

    if (ok) {
        value->valueint = line;
        ok = cJSON_AddItemToObject(strcmp(key, "<<") == 0 ? merges : mapping, key, value) ||
             out_of_memory(reader);
    }
    if (!ok)
        cJSON_Delete(value);
    free(key);
    return ok;
}

static bool read_mapping(cJSON *mapping, struct reader *reader, int depth)
{
    cJSON *merges = cJSON_CreateArray();
    bool ok = merges || out_of_memory(reader);

    while (ok && (ok = advance(reader)) && reader->event.type != YAML_MAPPING_END_EVENT)
        ok = read_entry(mapping, merges, reader, depth + 1);
    ok = ok && merge(mapping, merges, reader);
    cJSON_Delete(merges);
    return ok;
}

static bool read_element(cJSON *array, struct reader *reader, int depth)
{
    cJSON *element = NULL;
    bool ok = read_node(&element, reader, depth);

    cJSON_AddItemToArray(array, element);
    return ok;
}

static bool read_sequence(cJSON *array, struct reader *reader, int depth)
{
    bool ok = true;

    while (ok && (ok = advance(reader)) && reader->event.type != YAML_SEQUENCE_END_EVENT)
        ok = read_element(array, reader, depth + 1);
    return ok;
}

static bool read_alias(cJSON **out, struct reader *reader, int depth)
{
    const cJSON *node = cJSON_GetObjectItemCaseSensitive(
        reader->anchors, (const char *)reader->event.data.alias.anchor);

    if (!node)
        return refuse(reader, "an alias names no earlier anchor; quote text that starts with *");
    if (!count_node(reader, node, depth))
        return false;
    return (*out = cJSON_Duplicate(node, true)) || out_of_memory(reader);
}

static bool save_anchor(struct reader *reader, const char *anchor, const cJSON *node)
{
    if (cJSON_GetArraySize(reader->anchors) == MAX_ANCHORS)
        return refuse(reader, "more than 256 anchors in one document");
    if (!count_node(reader, node, 0))
        return false;

    cJSON *copy = cJSON_Duplicate(node, true);
    cJSON_DeleteItemFromObjectCaseSensitive(reader->anchors, anchor);
    if (cJSON_AddItemToObject(reader->anchors, anchor, copy))
        return true;
    cJSON_Delete(copy);
    return out_of_memory(reader);
}

/* The caller frees *out whatever the result. */
static bool read_node(cJSON **out, struct reader *reader, int depth)
{
    const yaml_event_t *event = &reader->event;
    yaml_event_type_t type = event->type;
    const yaml_char_t *name = NULL;

    if (type == YAML_ALIAS_EVENT)
        return read_alias(out, reader, depth);
    if (type == YAML_SCALAR_EVENT) {
        if (memchr(event->data.scalar.value, 0, event->data.scalar.length))
            return refuse(reader, "text may not hold a NUL");
        *out = scalar_of(event);
        name = event->data.scalar.anchor;
    } else if (type == YAML_MAPPING_START_EVENT) {
        *out = cJSON_CreateObject();
        name = event->data.mapping_start.anchor;
    } else {
        *out = cJSON_CreateArray();
        name = event->data.sequence_start.anchor;
    }

    char *anchor = name ? strdup((const char *)name) : NULL;
    if (!*out || (name && !anchor)) {
        free(anchor);
        return out_of_memory(reader);
    }
    (*out)->valueint = (int)event->start_mark.line + 1;
    bool ok = count_node(reader, *out, depth) &&
              (type != YAML_MAPPING_START_EVENT || read_mapping(*out, reader, depth)) &&
              (type != YAML_SEQUENCE_START_EVENT || read_sequence(*out, reader, depth)) &&
              (!anchor || save_anchor(reader, anchor, *out));
    free(anchor);
    return ok;
}

static bool read_document(cJSON *documents, struct reader *reader)
{
    reader->anchors = cJSON_CreateObject();

    bool ok = advance(reader) && read_element(documents, reader, 0);
    cJSON_Delete(reader->anchors);
    return ok;
}

static size_t length_of_directive(const yaml_token_t *token)
{
    return strlen((const char *)token->data.tag_directive.handle) +
           strlen((const char *)token->data.tag_directive.prefix);
}

/* The parser takes in all of a document's directives in one call, so they are counted beforehand.
 * Any other fault ends this scan, and is left for the parser to report. */
static bool check_directives(struct reader *reader, const char *text, size_t size)
{
    yaml_parser_t scanner;
    yaml_token_t token;
    size_t count = 0, brackets = 0, bad_line = 0;

    if (!yaml_parser_initialize(&scanner))
        return out_of_memory(reader);
    yaml_parser_set_input_string(&scanner, (const unsigned char *)text, size);
    /* Each token costs the scanner time for every bracket that is open. */
    while (!bad_line && brackets <= DFG_JSON_MAX_DEPTH + 1 && yaml_parser_scan(&scanner, &token) &&
           token.type != YAML_STREAM_END_TOKEN) {
        yaml_token_type_t type = token.type;

        if (type == YAML_FLOW_SEQUENCE_START_TOKEN || type == YAML_FLOW_MAPPING_START_TOKEN)
            brackets++;
        else if (type == YAML_FLOW_SEQUENCE_END_TOKEN || type == YAML_FLOW_MAPPING_END_TOKEN)
            brackets -= brackets > 0;
        else if (type == YAML_DOCUMENT_START_TOKEN)
            count = 0;
        else if (type == YAML_TAG_DIRECTIVE_TOKEN &&
                 (++count > MAX_TAG_DIRECTIVES ||
                  length_of_directive(&token) > MAX_TAG_DIRECTIVE_BYTES))
            bad_line = token.start_mark.line + 1;
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&scanner);
    if (bad_line)
        dfg_fail(reader->err, DEFRAG_EINVAL,
                 "%s:%zu: more than 16 %%TAG lines for one document, or one of over 256 bytes",
                 reader->name, bad_line);
    return !bad_line;
}

enum defrag_code dfg_yaml_read(cJSON **documents, const char *text, size_t size, const char *name,
                               struct defrag_error *err)
{
    struct reader reader = { .name = name, .err = err };

    *documents = NULL;
    if (!yaml_parser_initialize(&reader.parser))
        return dfg_fail_memory(err);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);

    cJSON *all = cJSON_CreateArray();
    bool ok = (all || out_of_memory(&reader)) &&
              (!memchr(text, '%', size) || check_directives(&reader, text, size));
    while (ok && (ok = advance(&reader)) && reader.event.type != YAML_STREAM_END_EVENT)
        if (reader.event.type == YAML_DOCUMENT_START_EVENT)
            ok = read_document(all, &reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (!ok) {
        cJSON_Delete(all);
        return err->code;
    }
    *documents = all;
    return DEFRAG_OK;
}

/* YAML readers differ on the type of an unquoted word, so quote any that might not be a string. */
static bool needs_quotes(const char *text)
{
    static const char *const keywords[] = { "y",   "n",    "yes",   "no",  "on",
                                            "off", "true", "false", "null" };

    for (size_t i = 0; i < DFG_COUNT(keywords); i++)
        if (strcasecmp(text, keywords[i]) == 0)
            return true;
    return !isalpha((unsigned char)text[0]);
}

static int add_scalar(yaml_document_t *document, const char *text, yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

static int add_string(yaml_document_t *document, const char *text)
{
    if (strchr(text, '\n'))
        return add_scalar(document, text, YAML_LITERAL_SCALAR_STYLE);
    return add_scalar(document, text,
                      needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

/* Returns the node's ID, or 0 when out of memory. */
static int add_node(yaml_document_t *document, const cJSON *node)
{
    if (cJSON_IsString(node))
        return add_string(document, node->valuestring);
    if (!cJSON_IsObject(node) && !cJSON_IsArray(node)) {
        char *text = cJSON_PrintUnformatted(node);
        int id = text ? add_scalar(document, text, YAML_PLAIN_SCALAR_STYLE) : 0;

        free(text);
        return id;
    }

    bool mapping = cJSON_IsObject(node);
    int id = mapping ? yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE)
                     : yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
    for (const cJSON *child = node->child; id && child; child = child->next) {
        int key = mapping ? add_string(document, child->string) : id;
        int value = key ? add_node(document, child) : 0;

        if (!value || !(mapping ? yaml_document_append_mapping_pair(document, id, key, value)
                                : yaml_document_append_sequence_item(document, id, value)))
            return 0;
    }
    return id;
}

static bool emit(yaml_emitter_t *emitter, const cJSON *tree)
{
    yaml_document_t document;

    if (!yaml_emitter_open(emitter) || !yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        return false;
    if (!add_node(&document, tree)) {
        yaml_document_delete(&document);
        return false;
    }
    return yaml_emitter_dump(emitter, &document) && yaml_emitter_flush(emitter);
}

char *dfg_yaml_write(const cJSON *tree)
{
    yaml_emitter_t emitter;
    char *text = NULL;
    size_t size = 0;

    if (!tree || !yaml_emitter_initialize(&emitter))
        return NULL;
    FILE *stream = open_memstream(&text, &size);
    bool written = false;
    if (stream) {
        yaml_emitter_set_output_file(&emitter, stream);
        yaml_emitter_set_unicode(&emitter, 1);
        yaml_emitter_set_width(&emitter, -1);
        written = emit(&emitter, tree);
        written = fclose(stream) == 0 && written;
    }
    yaml_emitter_delete(&emitter);
    if (written)
        return text;
    free(text);
    return NULL;
}
