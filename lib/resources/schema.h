/* Filling a struct from a tree, by tables of fields. */
#ifndef DFG_RESOURCES_SCHEMA_H
#define DFG_RESOURCES_SCHEMA_H

#include "kube/names.h"
#include "util/json.h"
#include "util/text.h"

#define DFG_MAX_NAMES 32
#define DFG_MAX_NAME_LENGTH 255
#define DFG_NAMES_SIZE (DFG_MAX_NAMES * (DFG_MAX_NAME_LENGTH + 1))

enum dfg_field_type {
    DFG_FIELD_IGNORED,
    DFG_FIELD_OBJECT,
    DFG_FIELD_TEXT,      /* const char * */
    DFG_FIELD_BOOLEAN,   /* bool */
    DFG_FIELD_NAMES,     /* char[DFG_NAMES_SIZE], joined by commas. */
    DFG_FIELD_COUNT,     /* int64_t, as are the rest. */
    DFG_FIELD_BIG_COUNT, /* Not limited to 31 bits. */
    DFG_FIELD_QUANTITY,  /* Bytes. */
    DFG_FIELD_PERCENT,
    DFG_FIELD_DURATION, /* Seconds. */
    DFG_FIELD_TIMEOUT,  /* Milliseconds. */
};

/* A table ends with a NULL name. That entry's fields, if any, are a table that continues it. */
struct dfg_field {
    const char *name;
    enum dfg_field_type type;
    size_t offset;
    const struct dfg_field *fields;
    bool refuses_null; /* In a file. */
};

struct dfg_schema_reader {
    void *out;
    const char *file; /* NULL lets unknown and repeated fields pass. */
    struct defrag_error *err;
};

/* path names the object in errors, and is "" at the top. */
enum defrag_code dfg_schema_read(const struct dfg_schema_reader *reader, const cJSON *object,
                                 const char *path, const struct dfg_field *fields);

/* Fails with DEFRAG_EINVAL and "file:line: path: problem". The arguments may point into err. */
enum defrag_code dfg_schema_refuse(const struct dfg_schema_reader *reader, const cJSON *node,
                                   const char *path, const char *format, ...) DFG_PRINTF(4, 5);

/* An object with nothing but its apiVersion and kind. */
cJSON *dfg_resource_new(const char *kind);
void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid);

#endif
