/* Converts protobuf messages to and from JSON by walking their descriptors. */
#include "etcd/message_json.h"

#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The recursion below follows the descriptors, none of which contains itself. */

static size_t value_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    default:
        return sizeof(int); /* Booleans and enumerations. */
    }
}

static cJSON *bytes_to_json(const ProtobufCBinaryData *bytes)
{
    char *text = dfg_base64_encode(bytes->data, bytes->len);
    cJSON *json = text ? cJSON_CreateString(text) : NULL;

    free(text);
    return json;
}

static cJSON *value_to_json(ProtobufCType type, const void *value)
{
    char digits[24]; /* A JSON number is a double, and would keep 53 of an ID's 64 bits. */

    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
        snprintf(digits, sizeof(digits), "%" PRId64, *(const int64_t *)value);
        return cJSON_CreateString(digits);
    case PROTOBUF_C_TYPE_UINT64:
        snprintf(digits, sizeof(digits), "%" PRIu64, *(const uint64_t *)value);
        return cJSON_CreateString(digits);
    case PROTOBUF_C_TYPE_BOOL:
        return cJSON_CreateBool(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_STRING:
        return cJSON_CreateString(*(const char *const *)value);
    case PROTOBUF_C_TYPE_BYTES:
        return bytes_to_json(value);
    case PROTOBUF_C_TYPE_MESSAGE:
        return dfg_message_to_json(*(const ProtobufCMessage *const *)value);
    default:
        snprintf(digits, sizeof(digits), "%d", *(const int *)value);
        return cJSON_CreateRaw(digits);
    }
}

static bool is_zero(ProtobufCType type, const void *value)
{
    static const char zeros[sizeof(uint64_t)];

    if (type == PROTOBUF_C_TYPE_BYTES)
        return ((const ProtobufCBinaryData *)value)->len == 0;
    if (type == PROTOBUF_C_TYPE_STRING)
        return **(const char *const *)value == '\0';
    return memcmp(value, zeros, value_size(type)) == 0;
}

static cJSON *list_to_json(ProtobufCType type, const char *values, size_t count)
{
    cJSON *list = cJSON_CreateArray();

    for (size_t i = 0; list && i < count; i++) {
        if (!cJSON_AddItemToArray(list, value_to_json(type, values + i * value_size(type)))) {
            cJSON_Delete(list);
            return NULL;
        }
    }
    return list;
}

/* Zero is left out, as on the wire: etcd takes only one of the alternatives of a Compare. */
static bool add_field(cJSON *object, const ProtobufCFieldDescriptor *field, const char *message)
{
    const void *value = message + field->offset;
    bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    size_t count = repeated ? *(const size_t *)(message + field->quantifier_offset) : 0;

    if (repeated ? count == 0 : is_zero(field->type, value))
        return true;
    return cJSON_AddItemToObjectCS(object, field->name,
                                   repeated
                                       ? list_to_json(field->type, *(char *const *)value, count)
                                       : value_to_json(field->type, value));
}

cJSON *dfg_message_to_json(const ProtobufCMessage *message)
{
    cJSON *object = cJSON_CreateObject();

    for (unsigned i = 0; object && i < message->descriptor->n_fields; i++) {
        if (!add_field(object, &message->descriptor->fields[i], (const char *)message)) {
            cJSON_Delete(object);
            return NULL;
        }
    }
    return object;
}

static bool integer_from_json(void *value, bool is_signed, const char *text)
{
    char *end = NULL;

    if (!isdigit((unsigned char)text[is_signed && *text == '-']))
        return false;
    errno = 0;
    if (is_signed)
        *(int64_t *)value = strtoll(text, &end, 10);
    else
        *(uint64_t *)value = strtoull(text, &end, 10);
    return errno == 0 && !*end;
}

static bool bytes_from_json(ProtobufCBinaryData *bytes, const char *text)
{
    bytes->data = (uint8_t *)dfg_base64_decode(&bytes->len, text);
    return bytes->data != NULL;
}

static bool value_from_json(void *value, const ProtobufCFieldDescriptor *field, const cJSON *json)
{
    const char *text = cJSON_GetStringValue(json);

    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return text && integer_from_json(value, field->type == PROTOBUF_C_TYPE_INT64, text);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = cJSON_IsTrue(json);
        return cJSON_IsBool(json);
    case PROTOBUF_C_TYPE_STRING:
        return text && (*(char **)value = strdup(text));
    case PROTOBUF_C_TYPE_BYTES:
        return text && bytes_from_json(value, text);
    case PROTOBUF_C_TYPE_MESSAGE:
        return (*(ProtobufCMessage **)value = dfg_message_from_json(field->descriptor, json));
    default:
        return false;
    }
}

static bool list_from_json(char *message, const ProtobufCFieldDescriptor *field, const cJSON *list)
{
    size_t *count = (size_t *)(message + field->quantifier_offset);
    size_t size = value_size(field->type);
    char *values = calloc((size_t)cJSON_GetArraySize(list) + 1, size);
    const cJSON *item = NULL;

    *(char **)(message + field->offset) = values;
    if (!values || !cJSON_IsArray(list))
        return false;
    cJSON_ArrayForEach (item, list) {
        if (!value_from_json(values + *count * size, field, item))
            return false;
        ++*count;
    }
    return true;
}

ProtobufCMessage *dfg_message_from_json(const ProtobufCMessageDescriptor *descriptor,
                                        const cJSON *json)
{
    char *message = cJSON_IsObject(json) ? malloc(descriptor->sizeof_message) : NULL;

    if (!message)
        return NULL;
    protobuf_c_message_init(descriptor, message);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        const cJSON *item = cJSON_GetObjectItemCaseSensitive(json, field->name);

        if (!item || cJSON_IsNull(item))
            continue;
        if (field->label == PROTOBUF_C_LABEL_REPEATED
                ? !list_from_json(message, field, item)
                : !value_from_json(message + field->offset, field, item)) {
            protobuf_c_message_free_unpacked((ProtobufCMessage *)message, NULL);
            return NULL;
        }
    }
    return (ProtobufCMessage *)message;
}
