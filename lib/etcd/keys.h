/* The keys that keep runners out of each other's way. The lock key allows one runner per cluster,
 * and expires with its lease. The inflight key names the member that may be frozen, the drained key
 * the member whose after hook is still to run, and a killed key one that died in its pause; these
 * never expire. The handover key lasts as long as the leases that the last handover restarted.
 * Each holds one line of text:
 *
 *   /etcd-defrag/lock           HOST (pid N) since TIME
 *                               hold until TIME (REASON) by HOST (pid N) since TIME
 *   /etcd-defrag/inflight       HEX-MEMBER-ID HOST (pid N) since TIME; calls=COUNT@START; size=N
 *   /etcd-defrag/killed/HEX-ID  HOST (pid N) since TIME
 *   /etcd-defrag/last-handover  HOST (pid N) since TIME
 *   /etcd-defrag/left-drained   HEX-MEMBER-ID HOST (pid N) since TIME
 *
 * "calls=" and "size=" describe the member before the Defragment, and "; broke" may follow. */
#ifndef DFG_ETCD_KEYS_H
#define DFG_ETCD_KEYS_H

#include "etcd/session.h"

/* On failure, the functions that take *why set it to DEFRAG_EDEFERRED and the cause. */

bool dfg_lock_take(struct dfg_session *session, struct defrag_error *why);
/* Revokes our lease, if any. Returns false if it may still exist. */
bool dfg_lock_release(struct dfg_session *session);

/* Both act on the lock key only if it is as the last probe read it. reason may be NULL. */
bool dfg_hold_write(struct dfg_session *session, int64_t until, const char *reason,
                    struct defrag_error *why);
bool dfg_hold_delete(struct dfg_session *session, struct defrag_error *why);
/* If the last probe found a hold, takes its end from its lease. */
void dfg_hold_measure(struct dfg_session *session);

/* Writes the inflight key if the lock is still ours, and gives the key's revision. */
bool dfg_inflight_claim(int64_t *revision, struct dfg_session *session,
                        const struct dfg_member *member, struct defrag_error *why);
/* Deletes the inflight key if it still has this revision. */
bool dfg_inflight_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why);

/* Adds to it that the connection broke. Where a member has no metrics, nothing else shows a crash.
 */
void dfg_inflight_note_break(struct dfg_session *session, const struct dfg_member *member,
                             int64_t revision);

/* Writes the killed key for the member of the inflight key that the last probe read. */
bool dfg_killed_mark(struct dfg_session *session, const struct dfg_member *member,
                     struct defrag_error *why);
void dfg_killed_clear(struct dfg_session *session, const struct dfg_member *member);

/* The longest term among the leases of others, in seconds. 0 if there are none. */
int64_t dfg_longest_term(struct dfg_session *session, const struct dfg_member *leader);
/* Writes the handover key with a lease of that term. An election restarts it with all the others.
 */
bool dfg_handover_mark(struct dfg_session *session, int64_t term, struct defrag_error *why);

/* The drained key is written and deleted as the inflight key is. */
bool dfg_drained_mark(int64_t *revision, struct dfg_session *session,
                      const struct dfg_member *member, struct defrag_error *why);
bool dfg_drained_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why);

/* One range covers all these keys. range is NULL if no member could be read. */
Dfg__RangeRequest dfg_runner_keys_request(void);
void dfg_runner_keys_read(struct dfg_cluster *cluster, const Dfg__Range *range, int64_t now);

/* Grants a short lease and revokes it: a write that every member commits and checks against its
 * quota, and that leaves no revision behind. It sleeps for rest_ms after each call. */
enum dfg_fault dfg_write_nothing(struct dfg_session *session, int64_t rest_ms,
                                 struct defrag_error *why);

/* Reads and writes the key that describes the last sweep. The key is optional, so each call makes
 * one short attempt and reports no error. */

#define DFG_SWEEP_KEY "/etcd-defrag/sweep"

/* Updates the cluster's last_sweep. Returns false if there was no healthy member to ask. */
bool dfg_sweep_key_read(struct dfg_session *session);

/* Records this run, if it defragmented a member, still holds the lock, and there is room. */
void dfg_sweep_key_write(struct dfg_session *session);

#endif
