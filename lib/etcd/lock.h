/* One runner per cluster. The lock key lapses with its lease, and the inflight key never does:
 * it names the member that may be frozen. Both hold one line of text:
 *
 *   /etcd-defrag/lock       HOST (pid N) since TIME
 *   /etcd-defrag/inflight   HEX-MEMBER-ID HOST (pid N) since TIME; calls=COUNT@START
 *
 * The last part may be absent. It is the member's struct dfg_call_count before the call. */
#ifndef DFG_LOCK_H
#define DFG_LOCK_H

#include "etcd/session.h"

/* The functions that return false give the cause in *why, as a reason to wait. */

bool dfg_lock_take(struct dfg_session *session, struct defrag_error *why);
/* Frees the lock if we have it, and returns whether none of ours is left. */
bool dfg_lock_release(struct dfg_session *session);

/* Writes the inflight key if the lock is still ours, and gives the key's revision. */
bool dfg_inflight_claim(int64_t *revision, struct dfg_session *session,
                        const struct dfg_member *member, struct defrag_error *why);
/* Deletes the inflight key if it still has this revision. */
bool dfg_inflight_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why);

/* The same two for the drained key. */
bool dfg_drained_mark(int64_t *revision, struct dfg_session *session,
                      const struct dfg_member *member, struct defrag_error *why);
bool dfg_drained_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why);

/* A read of both keys, and what its reply says. */
Dfg__RangeRequest dfg_markers_request(void);
void dfg_markers_read(struct dfg_cluster *cluster, const Dfg__Range *range);

/* Grants a short lease and revokes it: a write that every member commits and checks against its
 * quota, and that leaves no revision behind. It rests this long after each half. */
enum dfg_fault dfg_write_nothing(struct dfg_session *session, int64_t rest_ms,
                                 struct defrag_error *why);

#endif
