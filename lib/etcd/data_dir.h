/* What a member's data folder on this machine tells. It is only read. */
#ifndef DFG_ETCD_DATA_DIR_H
#define DFG_ETCD_DATA_DIR_H

#include "core/cluster.h"

/* out->member is 0 unless a write-ahead log there names it. On failure, out->problem says why. */
void dfg_data_dir_read(struct dfg_disk *out, const char *folder);
/* Sets out->member and out->cluster if the first bytes of a write-ahead log name them. */
void dfg_wal_head_read(struct dfg_disk *out, const uint8_t *head, size_t length);
/* Syncs member/snap, which a read-only mount allows too. Returns 0, or an errno value. */
int dfg_data_dir_sync(const char *folder);

#endif
