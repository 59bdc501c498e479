/* Whether the local member's disk has room for the copy that a defragmentation makes. */
#ifndef DFG_DISK_H
#define DFG_DISK_H

#include <stdint.h>

struct dfg_cluster;

/* The data folder on this machine. All zero if there is none to read. */
struct dfg_disk {
    uint64_t member, cluster; /* Whose it is. */
    int64_t free;
    int64_t leftovers, leftover_bytes; /* Of db.tmp files. */
    char problem[512];                 /* Why it could not be read. */
};

/* The member whose data folder was read. NULL if the folder is unreadable, belongs to another
 * cluster or a removed member, or under --local is not that of the member behind the endpoint. */
const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster);
/* That member, if it is due and needs more disk than is free. Otherwise NULL. */
const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster);

#endif
