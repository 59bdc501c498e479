/* Finds a folder's mount in the table that proc_pid_mountinfo(5) describes, and judges it. */
#include "util/mounts.h"

#include "util/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define IN_MEMORY "in memory, and goes at the next boot or with its container"
#define IN_OVERLAY "on an overlay, such as a container's own files, which go with the container"
#define IN_CONTAINER "among this container's own files, which go with it"

/* The kernel gives the machine's own PID namespace this fixed inode. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct mount {
    char subtree[PATH_MAX]; /* The folder of its file system that it shows. */
    char point[PATH_MAX];
    char type[64], source[256];
};

/* The mount that a path leads to, as the first column of the table numbers it, or -1. statx()
 * tells that only from Linux 5.8. */
static long mount_id_of(const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    char line[128];
    long id = -1;

    if (fd < 0)
        return -1;
    snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", fd);

    FILE *info = fopen(line, "re");
    while (info && fgets(line, sizeof(line), info))
        if (dfg_starts_with(line, "mnt_id:"))
            id = strtol(line + strlen("mnt_id:"), NULL, 10);
    if (info)
        fclose(info);
    close(fd);
    return id;
}

static bool read_row(struct mount *out, const char *row)
{
    const char *rest = strstr(row, " - ");

    return rest && sscanf(row, "%*s %*s %*s %4095s %4095s", out->subtree, out->point) == 2 &&
           sscanf(rest, " - %63s %255s", out->type, out->source) == 2;
}

/* Within a chroot, or without /proc, the mount may not be listed. */
static bool find_mount(struct mount *out, const char *path)
{
    long id = mount_id_of(path);
    FILE *table = fopen("/proc/self/mountinfo", "re");
    bool found = false;
    char *row = NULL;
    size_t size = 0;

    while (table && !found && getline(&row, &size, table) > 0)
        found = strtol(row, NULL, 10) == id && read_row(out, row);
    free(row);
    if (table)
        fclose(table);
    return found;
}

static bool is_mount_point(const char *path)
{
    struct mount mount;

    return find_mount(&mount, path) && strcmp(mount.point, path) == 0;
}

/* Snapshotters without overlays give a container a folder, a subvolume or a device as its root, so
 * we go by what runtimes do around it. A system that systemd has booted is a machine, even in LXC
 * or WSL. Many machines have a btrfs subvolume as their root. */
static bool is_container_root(const struct mount *root)
{
    struct stat pids;

    if (access("/run/systemd/system", F_OK) == 0)
        return false;
    return (strcmp(root->subtree, "/") != 0 && strcmp(root->type, "btrfs") != 0) ||
           (stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != FIRST_PID_NAMESPACE) ||
           is_mount_point("/etc/hosts");
}

static const char *judge_path(const char *path)
{
    if (strstr(path, "/kubernetes.io~empty-dir/"))
        return "in an emptyDir, which goes with its pod";
    if (strstr(path, "/io.containerd.snapshotter."))
        return "among a container's own files, which go with it";
    if (strstr(path, "/systemd-private-"))
        return "in a service's PrivateTmp, which goes when the service stops";
    return NULL;
}

static const char *judge_mount(const struct mount *mount)
{
    if (strstr(mount->type, "overlay") || strcmp(mount->type, "aufs") == 0)
        return IN_OVERLAY;
    if (dfg_starts_with(mount->source, "/dev/zram") || dfg_starts_with(mount->source, "/dev/ram"))
        return IN_MEMORY;
    if (strcmp(mount->point, "/") == 0 && is_container_root(mount))
        return IN_CONTAINER;
    return judge_path(mount->subtree);
}

const char *dfg_why_transient(const char *folder)
{
    char path[PATH_MAX];
    struct statfs system;
    struct mount mount;

    if (!realpath(folder, path) || statfs(path, &system) != 0)
        return NULL;
    if (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)
        return IN_MEMORY;
    /* A live system's overlay keeps its changes in memory, and nothing tells it from another. */
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return IN_OVERLAY;

    const char *why = find_mount(&mount, path) ? judge_mount(&mount) : NULL;
    return why ? why : judge_path(path);
}
