/* Reads and writes the key that describes the last sweep. The key is optional, so each call makes
 * one short attempt and reports no error. */
#ifndef DFG_SWEEP_KEY_H
#define DFG_SWEEP_KEY_H

#include "etcd/session.h"

#define DFG_SWEEP_KEY "/etcd-defrag/sweep"

/* Updates the cluster's last_sweep. Returns false if there was no healthy member to ask. */
bool dfg_sweep_key_read(struct dfg_session *session);

/* Records this run, if it defragmented a member, still holds the lock, and there is room. */
void dfg_sweep_key_write(struct dfg_session *session);

#endif
