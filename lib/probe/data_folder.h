/* The data folder of the member on this machine, as --data-dir or a preset names it. */
#ifndef DFG_PROBE_DATA_FOLDER_H
#define DFG_PROBE_DATA_FOLDER_H

#include "etcd/session.h"

/* Brings the cluster's disk up to date. host_root may be NULL. */
void dfg_local_disk_read(struct dfg_session *session, const char *host_root);
/* After a member's defragmentation: syncs its folder if that is here and its release does not.
 * Warns if that fails. */
void dfg_local_disk_sync(struct dfg_session *session, const char *host_root,
                         const struct dfg_member *member);

#endif
