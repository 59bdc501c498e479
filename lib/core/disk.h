/* Whether the local member's disk has room for the copy that a defragmentation makes. */
#ifndef DFG_DISK_H
#define DFG_DISK_H

#include <stdbool.h>
#include <stdint.h>

struct dfg_cluster;
struct dfg_member;

/* The data folder on this machine. All zero if there is none to read. */
struct dfg_disk {
    uint64_t member, cluster; /* Whose it is. member is 0 if nothing tells. */
    bool measured;            /* free is known. */
    bool closed;              /* We may not look inside. */
    int64_t free;
    int64_t leftovers, leftover_bytes; /* Of db.tmp files. */
    char problem[512];                 /* Why it could not be read. */
};

/* The member whose data folder was read. NULL if the folder is unreadable, belongs to another
 * cluster or a removed member, or under --local is not that of the member behind the endpoint. */
const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster);
/* True for that member. If nothing tells whose a folder is, it may be any member's. */
bool dfg_disk_may_hold(const struct dfg_cluster *cluster, const struct dfg_member *member);
/* Whether that is true for any member. */
bool dfg_disk_is_checked(const struct dfg_cluster *cluster);
/* Whether we know that we can sync this member's folder. */
bool dfg_disk_can_sync(const struct dfg_cluster *cluster, const struct dfg_member *member);
/* A member that the disk may hold, that is due and needs more than is free. Otherwise NULL. */
const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster);

#endif
