/* Prints a JSON tree as YAML. */
#include "util/yaml.h"

#include "util/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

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
