/* Picks a few fields out of protobuf and JSON in place. A full parser would copy gigabytes, and
 * would refuse a value of which only the head is at hand. */
#include "contents/objects.h"

#include <string.h>

#define MAX_NAMESPACE 63

/* What matters of an object's type and metadata. */
struct metadata {
    struct dfg_bytes api_version, kind, name, namespace_name, writer;
    uint64_t written_at;
};

static struct dfg_bytes after(struct dfg_bytes bytes, size_t count)
{
    return (struct dfg_bytes){ bytes.data + count, bytes.size - count };
}

static bool begins(struct dfg_bytes bytes, const void *start, size_t size)
{
    return bytes.size >= size && (size == 0 || memcmp(bytes.data, start, size) == 0);
}

static bool same(struct dfg_bytes one, struct dfg_bytes other)
{
    return one.size == other.size && begins(one, other.data, other.size);
}

bool dfg_bytes_are(struct dfg_bytes bytes, const char *text)
{
    return same(bytes, (struct dfg_bytes){ (const uint8_t *)text, strlen(text) });
}

/* Times are in whole seconds, and the list is sorted by time, so the later one wins a tie. */
static void note_manager(struct metadata *metadata, struct dfg_bytes manager, uint64_t time)
{
    if (manager.size > 0 && time >= metadata->written_at) {
        metadata->writer = manager;
        metadata->written_at = time;
    }
}

struct field {
    uint64_t tag;
    uint64_t number; /* Or the full length of the bytes. */
    struct dfg_bytes bytes;
};

#define NUMBER_FIELD(id) ((id) << 3)
#define BYTES_FIELD(id) ((id) << 3 | 2)

static bool take_varint(uint64_t *out, struct dfg_bytes *rest)
{
    *out = 0;
    for (size_t i = 0; i < rest->size && i < 10; i++) {
        *out |= (uint64_t)(rest->data[i] & 0x7f) << 7 * i;
        if (rest->data[i] < 0x80) {
            *rest = after(*rest, i + 1);
            return true;
        }
    }
    return false;
}

/* The messages read here hold only varints and bytes. Bytes that run past the end are cut. */
static bool take_field(struct field *field, struct dfg_bytes *rest)
{
    if (!take_varint(&field->tag, rest) || (field->tag & 5) || !take_varint(&field->number, rest))
        return false;

    size_t size = field->number < rest->size ? field->number : rest->size;
    field->bytes = (struct dfg_bytes){ rest->data, field->tag & 2 ? size : 0 };
    *rest = after(*rest, field->bytes.size);
    return true;
}

static struct field find_field(struct dfg_bytes message, uint64_t tag)
{
    for (struct field field; take_field(&field, &message);)
        if (field.tag == tag)
            return field;
    return (struct field){ 0 };
}

bool dfg_entry_read(struct dfg_entry *out, struct dfg_bytes head, size_t size)
{
    struct dfg_bytes rest = head;

    *out = (struct dfg_entry){ 0 };
    for (struct field field; rest.size > 0;) {
        if (!take_field(&field, &rest))
            return head.size < size && out->value_size > 0 && out->key.size > 0;

        size_t left = size - (size_t)(field.bytes.data - head.data);
        if ((field.tag & 2) && field.number > left)
            return false;
        if (field.tag == BYTES_FIELD(1)) {
            if (field.bytes.size < field.number)
                return false;
            out->key = field.bytes;
        } else if (field.tag == NUMBER_FIELD(3)) {
            out->revision = (int64_t)field.number;
        } else if (field.tag == NUMBER_FIELD(4)) {
            out->version = (int64_t)field.number;
        } else if (field.tag == BYTES_FIELD(5)) {
            out->value = field.bytes;
            out->value_size = field.number;
        } else if (field.tag == NUMBER_FIELD(6)) {
            out->leased = field.number != 0;
        }
    }
    return out->key.size > 0;
}

bool dfg_is_nospace_alarm(struct dfg_bytes message)
{
    return find_field(message, NUMBER_FIELD(2)).number == 1;
}

/* An envelope of the type (1) and the object (2), whose first field is its ObjectMeta. */
static void read_protobuf(struct metadata *metadata, struct dfg_bytes envelope)
{
    struct dfg_bytes type = find_field(envelope, BYTES_FIELD(1)).bytes;
    struct dfg_bytes object = find_field(envelope, BYTES_FIELD(2)).bytes;
    struct dfg_bytes rest = find_field(object, BYTES_FIELD(1)).bytes;

    metadata->api_version = find_field(type, BYTES_FIELD(1)).bytes;
    metadata->kind = find_field(type, BYTES_FIELD(2)).bytes;
    for (struct field field; take_field(&field, &rest);) {
        if (field.tag == BYTES_FIELD(1)) {
            metadata->name = field.bytes;
        } else if (field.tag == BYTES_FIELD(3)) {
            metadata->namespace_name = field.bytes;
        } else if (field.tag == BYTES_FIELD(17)) {
            struct dfg_bytes time = find_field(field.bytes, BYTES_FIELD(4)).bytes;

            note_manager(metadata, find_field(field.bytes, BYTES_FIELD(1)).bytes,
                         find_field(time, NUMBER_FIELD(1)).number);
        }
    }
}

/* An API server writes JSON with no white space, so none is expected. */
static bool take_byte(struct dfg_bytes *rest, uint8_t byte)
{
    if (rest->size == 0 || rest->data[0] != byte)
        return false;
    *rest = after(*rest, 1);
    return true;
}

/* Escapes stay as they are. */
static bool take_string(struct dfg_bytes *out, struct dfg_bytes *rest)
{
    if (!take_byte(rest, '"'))
        return false;
    for (size_t from = 0;;) {
        const uint8_t *quote = memchr(rest->data + from, '"', rest->size - from);
        if (!quote)
            return false;

        size_t end = (size_t)(quote - rest->data), slashes = 0;
        while (slashes < end && rest->data[end - 1 - slashes] == '\\')
            slashes++;
        from = end + 1;
        if (slashes % 2 == 0) {
            *out = (struct dfg_bytes){ rest->data, end };
            *rest = after(*rest, from);
            return true;
        }
    }
}

/* Stops at the comma or bracket that follows the value. */
static void skip_value(struct dfg_bytes *rest)
{
    struct dfg_bytes string;

    for (size_t depth = 0; rest->size > 0;) {
        uint8_t byte = rest->data[0];
        bool closes = byte == '}' || byte == ']';

        if (byte == '"') {
            if (!take_string(&string, rest))
                *rest = after(*rest, rest->size);
            continue;
        }
        if (depth == 0 && (closes || byte == ','))
            return;
        depth += byte == '{' || byte == '[';
        depth -= closes;
        *rest = after(*rest, 1);
    }
}

/* Moves to the value of an object's next member, or past the object's end. */
static bool take_member(struct dfg_bytes *name, struct dfg_bytes *rest)
{
    if (take_byte(rest, '}'))
        return false;
    take_byte(rest, ',');
    return take_string(name, rest) && take_byte(rest, ':');
}

/* The digits of a time in UTC, as one number that sorts as times do. */
static uint64_t time_order(struct dfg_bytes time)
{
    uint64_t order = 0;

    for (size_t i = 0; i < time.size && i < strlen("2006-01-02T15:04:05"); i++)
        if (time.data[i] >= '0' && time.data[i] <= '9')
            order = order * 10 + (time.data[i] - '0');
    return order;
}

static void read_json_managers(struct metadata *metadata, struct dfg_bytes *rest)
{
    while (take_byte(rest, '{')) {
        struct dfg_bytes name, manager = { 0 }, time = { 0 };

        while (take_member(&name, rest)) {
            if (dfg_bytes_are(name, "manager"))
                take_string(&manager, rest);
            else if (dfg_bytes_are(name, "time"))
                take_string(&time, rest);
            skip_value(rest);
        }
        note_manager(metadata, manager, time_order(time));
        take_byte(rest, ',');
    }
    take_byte(rest, ']');
}

static void read_json_metadata(struct metadata *metadata, struct dfg_bytes rest)
{
    for (struct dfg_bytes name; take_member(&name, &rest); skip_value(&rest)) {
        if (dfg_bytes_are(name, "name"))
            take_string(&metadata->name, &rest);
        else if (dfg_bytes_are(name, "namespace"))
            take_string(&metadata->namespace_name, &rest);
        else if (dfg_bytes_are(name, "managedFields") && take_byte(&rest, '['))
            read_json_managers(metadata, &rest);
    }
}

/* A built-in type starts with its kind and version. A custom resource has its members sorted. So
 * other JSON is given up at once. */
static void read_json(struct metadata *metadata, struct dfg_bytes rest)
{
    for (struct dfg_bytes name; take_member(&name, &rest); skip_value(&rest)) {
        if (dfg_bytes_are(name, "apiVersion")) {
            take_string(&metadata->api_version, &rest);
        } else if (dfg_bytes_are(name, "kind")) {
            take_string(&metadata->kind, &rest);
        } else if (metadata->api_version.size == 0 && name.size > 0 && name.data[0] > 'a') {
            return;
        } else if (dfg_bytes_are(name, "metadata") && take_byte(&rest, '{')) {
            read_json_metadata(metadata, rest);
            return;
        }
    }
}

/* Cuts the last segment, and the slash before it, off a path. */
static struct dfg_bytes take_segment(struct dfg_bytes *path)
{
    const uint8_t *slash = memrchr(path->data, '/', path->size);

    if (!slash)
        return (struct dfg_bytes){ 0 };

    struct dfg_bytes segment = after(*path, (size_t)(slash - path->data) + 1);
    path->size -= segment.size + 1;
    return segment;
}

static bool is_namespace(struct dfg_bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];

        if ((byte < 'a' || byte > 'z') && (byte < '0' || byte > '9') && byte != '-')
            return false;
    }
    return name.size > 0 && name.size <= MAX_NAMESPACE;
}

static bool is_event_type(const struct metadata *metadata)
{
    return dfg_bytes_are(metadata->kind, "Event") &&
           (dfg_bytes_are(metadata->api_version, "v1") ||
            begins(metadata->api_version, "events.k8s.io/", strlen("events.k8s.io/")));
}

struct dfg_stored_object dfg_stored_object_of(const struct dfg_entry *entry)
{
    struct dfg_stored_object object = { 0 };
    struct metadata metadata = { 0 };
    bool protobuf = begins(entry->value, "k8s\0", 4);
    bool encrypted = begins(entry->value, "k8s:enc:", 8);

    if (protobuf)
        read_protobuf(&metadata, after(entry->value, 4));
    else if (begins(entry->value, "{\"", 2))
        read_json(&metadata, after(entry->value, 1));
    else if (!encrypted)
        return object;

    struct dfg_bytes path = entry->key, name = take_segment(&path);
    size_t folder_length = path.size + 1;
    struct dfg_bytes folder = take_segment(&path);
    bool namespaced = metadata.namespace_name.size > 0;
    bool at_its_key = metadata.kind.size > 0 && name.size > 0 && same(name, metadata.name) &&
                      (!namespaced || same(folder, metadata.namespace_name));

    object.kubernetes = protobuf || encrypted || at_its_key;
    if (!object.kubernetes)
        return object;
    object.writer = metadata.writer;
    if (at_its_key)
        object.resource_length = namespaced ? path.size + 1 : folder_length;

    /* A custom resource may be called "events" too, but only Kubernetes' own have a lease. */
    struct dfg_bytes prefix = { entry->key.data, path.size + 1 };
    if ((encrypted ? entry->leased : is_event_type(&metadata)) && name.size > 0 &&
        entry->key.size <= DFG_MAX_EVENT_KEY && is_namespace(folder) &&
        dfg_bytes_are(take_segment(&path), "events")) {
        object.resource_length = prefix.size;
        object.event_prefix = prefix;
        object.event_namespace = folder;
    }
    return object;
}
