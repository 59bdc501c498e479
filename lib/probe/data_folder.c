/* Finds the local member's data folder, and reads and syncs it through the world. */
#include "probe/data_folder.h"

#include "core/versions.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Returns --data-dir, else the preset's folder in the buffer, else NULL. */
static const char *find_folder(char buffer[PATH_MAX], const struct dfg_session *session,
                               const char *host_root)
{
    const struct dfg_distribution *preset = session->connection->distribution;

    if (session->settings->data_dir || !preset || !preset->data_dir)
        return session->settings->data_dir;
    snprintf(buffer, PATH_MAX, "%s%s", host_root ? host_root : "", preset->data_dir);
    return buffer;
}

/* The member on this machine, for a folder that does not say whose it is, or 0. Without a preset a
 * loopback URL proves nothing, as it may be a tunnel or a load balancer. */
static uint64_t local_member(const struct dfg_session *session)
{
    const struct dfg_distribution *preset = session->connection->distribution;
    uint64_t id = 0;

    for (size_t i = 0; preset && !id && i < DFG_MAX_LOCAL_URLS && preset->urls[i].client; i++)
        id = dfg_routes_answerer(&session->routes, preset->urls[i].client);
    if (id || !session->settings->data_dir)
        return id;
    DFG_EACH_MEMBER (member, session->cluster)
        if (!member->remote && (session->settings->local || session->cluster->count == 1))
            return member->id;
    return 0;
}

void dfg_local_disk_read(struct dfg_session *session, const char *host_root)
{
    struct dfg_disk *disk = &session->cluster->disk;
    char buffer[PATH_MAX];
    const char *folder = find_folder(buffer, session, host_root);

    if (!folder)
        return;
    session->world->read_disk(disk, folder);
    if (disk->measured && !disk->member) {
        disk->member = local_member(session);
        disk->cluster = session->cluster->id;
    }
}

void dfg_local_disk_sync(struct dfg_session *session, const char *host_root,
                         const struct dfg_member *member)
{
    char buffer[PATH_MAX];
    const char *folder = find_folder(buffer, session, host_root);

    /* The missing sync was the last of the known bugs to be fixed, so each flawed release has it.
     */
    if (!dfg_etcd_version_of(member->seen.version).bug ||
        !dfg_disk_may_hold(session->cluster, member))
        return;

    int cause = session->world->sync_disk(folder);
    if (cause)
        dfg_session_warn(
            session,
            "cannot sync %s/member/snap (%s), and etcd %s does not; run `sync` on this "
            "machine, or a crash soon after this can lose writes",
            folder, strerror(cause), member->seen.version);
    else
        dfg_emit(session->caller, DEFRAG_EVENT_DETAIL, member->name, "synced %s/member/snap",
                 folder);
}
