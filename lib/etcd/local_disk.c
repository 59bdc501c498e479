/* Finds the local member's data folder, and reads it through the world. */
#include "etcd/local_disk.h"

#include <limits.h>
#include <stdio.h>

void dfg_local_disk_read(struct dfg_session *session, const char *host_root)
{
    const struct dfg_distribution *preset = session->connection->distribution;
    char folder[PATH_MAX];

    if (session->settings->data_dir) {
        session->world->read_disk(&session->cluster->disk, session->settings->data_dir);
    } else if (preset && preset->data_dir) {
        snprintf(folder, sizeof(folder), "%s%s", host_root ? host_root : "", preset->data_dir);
        session->world->read_disk(&session->cluster->disk, folder);
    }
}
