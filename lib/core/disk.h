/* Whether the local member's disk has room for the copy that a defragmentation makes. */
#ifndef DFG_DISK_H
#define DFG_DISK_H

#include "core/cluster.h"

/* The member whose data folder was read. NULL if the folder is unreadable, belongs to another
 * cluster or a removed member, or under --local is not that of the member behind the endpoint. */
const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster);
/* That member, if it is due and needs more disk than is free. Otherwise NULL. */
const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster);

#endif
