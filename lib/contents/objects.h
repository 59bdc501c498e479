/* What etcd stores for a write, and what Kubernetes stores in its value. Nothing is copied. */
#ifndef DFG_CONTENTS_OBJECTS_H
#define DFG_CONTENTS_OBJECTS_H

#include "contents/pages.h"

#define DFG_EVENTS_FOLDER "/events/"
/* A prefix, a namespace and a name take under 450 bytes. */
#define DFG_MAX_EVENT_KEY 511

/* etcd's KeyValue message. */
struct dfg_entry {
    struct dfg_bytes key;
    struct dfg_bytes value; /* Perhaps only its head. */
    size_t value_size;
    int64_t revision, version;
    bool leased;
};

/* `head` is the start of a message of `size` bytes. False if it is no such message. */
bool dfg_entry_read(struct dfg_entry *out, struct dfg_bytes head, size_t size);

/* Whether this is etcd's AlarmMember message, for NOSPACE. */
bool dfg_is_nospace_alarm(struct dfg_bytes message);

struct dfg_stored_object {
    bool kubernetes;
    /* How much of the key names the resource, as "/registry/pods/". 0 if the value does not tell,
     * as when it is encrypted. */
    size_t resource_length;
    struct dfg_bytes writer; /* The field manager that wrote last. */
    /* Empty unless it is one of Kubernetes' own Events. The prefix ends in DFG_EVENTS_FOLDER. */
    struct dfg_bytes event_prefix, event_namespace;
};

struct dfg_stored_object dfg_stored_object_of(const struct dfg_entry *entry);

bool dfg_bytes_are(struct dfg_bytes bytes, const char *text);

#endif
