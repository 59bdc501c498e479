/* Reads and writes that any healthy voter can serve. */
#ifndef DFG_ETCD_KEYSPACE_H
#define DFG_ETCD_KEYSPACE_H

#include "core/findings.h"
#include "etcd/session.h"

struct dfg_history {
    int64_t kept;  /* Revisions since the last compaction. */
    int64_t floor; /* The oldest revision that can still be read. */
    int64_t keys;  /* DFG_UNKNOWN until they are counted. */
};

/* Whether this revision can still be read. */
bool dfg_keyspace_keeps(struct dfg_session *session, int64_t revision);
/* Returns false if that could not be found out. */
bool dfg_keyspace_history(struct dfg_history *out, struct dfg_session *session);
/* The number of keys, or DFG_UNKNOWN. It loads no value, but the member walks its whole index, and
 * holds up its writes meanwhile. */
int64_t dfg_keyspace_count(struct dfg_session *session);

/* Goes by the names of keys, so it is for where no pass over the database has seen the values. */
enum dfg_kubernetes dfg_keyspace_kubernetes(struct dfg_session *session);

/* One put or delete, made only if all its conditions hold. */
struct dfg_change {
    const char *purpose;
    Dfg__Compare conditions[2];
    size_t condition_count;
    Dfg__PutRequest *put;
    Dfg__DeleteRequest *remove;
};

/* We choose the ID, so that a lease whose reply was lost can still be revoked. */
int64_t dfg_new_lease_id(const struct dfg_session *session);
enum dfg_fault dfg_grant_lease(struct dfg_session *session, int64_t id, int64_t ttl,
                               const char *purpose, struct defrag_error *why);
bool dfg_revoke_lease(struct dfg_session *session, int64_t id);
Dfg__Compare dfg_compare(ProtobufCBinaryData key, Dfg__CompareTarget target, int64_t value);
/* Returns the revision of the change, or 0 if it was not made or we cannot tell. */
int64_t dfg_commit_change(struct dfg_session *session, struct dfg_change *change,
                          struct defrag_error *why);
/* Only if the key still has this revision. */
bool dfg_delete_key(struct dfg_session *session, ProtobufCBinaryData key, int64_t revision,
                    const char *purpose, struct defrag_error *why);
/* Appends "HOST (pid N) since TIME", and returns the whole text. */
ProtobufCBinaryData dfg_append_holder(char *text, size_t size, const struct dfg_session *session);

#endif
