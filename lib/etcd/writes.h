/* The leases and conditional writes behind our keys. A failure sets *why to DEFRAG_EDEFERRED. */
#ifndef DFG_WRITES_H
#define DFG_WRITES_H

#include "etcd/session.h"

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
