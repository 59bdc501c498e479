/* Files: reads one within a limit, finds where a folder is mounted, and writes one whole or not at
 * all. */
#include "util/file.h"

#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* Reads a whole file up to a limit, and keeps secrets out of its errors. */

/* Such a "path" may be a private key, in PEM or in base64 of that, and must not be shown. */
static bool is_content(const char *path)
{
    return strchr(path, '\n') || strstr(path, "-----BEGIN") || dfg_starts_with(path, "LS0tLS1");
}

static enum defrag_code fail_read(const char *path, const char *what, struct defrag_error *err)
{
    int cause = errno;

    if (is_content(path))
        return dfg_fail(err, DEFRAG_EINVAL, "%s takes the path of a file, not what is in it", what);
    dfg_fail(err, DEFRAG_EINVAL, "%s: cannot read %s: %s", what, path, strerror(cause));
    if (cause == EACCES)
        dfg_hint(err, "Run as a user who may read it, for example with sudo.");
    return DEFRAG_EINVAL;
}

enum defrag_code dfg_read_file(char **out, size_t *size, const char *path, size_t limit,
                               const char *what, struct defrag_error *err)
{
    FILE *file = fopen(path, "re");

    *out = NULL;
    if (!file)
        return fail_read(path, what, err);

    /* One large buffer, as realloc() would leave copies of a key behind. Unused pages are free. */
    char *text = malloc(limit + 1);
    size_t length = text ? fread(text, 1, limit + 1, file) : 0;
    enum defrag_code code = DEFRAG_OK;

    if (text && ferror(file))
        code = fail_read(path, what, err);
    else if (length > limit)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s: %s is larger than %s", what, path,
                        DFG_SIZE((int64_t)limit));
    else if (!text || !(*out = calloc(1, length + 1)))
        code = dfg_fail_memory(err);
    else
        memcpy(*out, text, length);
    if (size)
        *size = length;
    if (text)
        explicit_bzero(text, length);
    free(text);
    fclose(file);
    return code;
}

/* Finds a folder's mount in the table that proc_pid_mountinfo(5) describes, and judges it. */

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

/* Drafts have no name where O_TMPFILE and hard links work. Elsewhere they have a temporary one, and
 * a lock that tells them from those of a killed process. */

#define PREFIX "etcd-defrag-draft.part-"
#define PRIVATE 0600
/* Where a file system has no locks, a draft counts as abandoned after this long without a write. */
#define IDLE_SECONDS 3600

static bool is_abandoned(int fd)
{
    struct stat info;

    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ||
           (errno != EWOULDBLOCK && time(NULL) - info.st_mtime > IDLE_SECONDS);
}

static void remove_abandoned(const char *folder)
{
    DIR *entries = opendir(folder);

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch(PREFIX "??????", entry->d_name, 0) != 0)
            continue;

        int fd =
            openat(dirfd(entries), entry->d_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (is_abandoned(fd))
            unlinkat(dirfd(entries), entry->d_name, 0);
        close(fd);
    }
    closedir(entries);
}

static bool was_removed(int fd)
{
    struct stat info;

    return fstat(fd, &info) == 0 && info.st_nlink == 0;
}

static int create_named(char path[PATH_MAX], const char *folder)
{
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s/" PREFIX "XXXXXX", folder) >= PATH_MAX)
        return -1;

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static bool create(struct dfg_draft *out, const char *folder, bool nameless)
{
    *out = (struct dfg_draft){ 0 };
    out->fd = nameless ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE)
                       : create_named(out->temporary, folder);
    /* Another process may have taken it for abandoned just before we locked it. */
    if (out->fd >= 0 && !nameless && was_removed(out->fd)) {
        close(out->fd);
        out->fd = create_named(out->temporary, folder);
    }
    out->folder = out->fd >= 0 ? folder : NULL;
    return out->fd >= 0;
}

static void remove_keeping_errno(const char *path)
{
    int cause = errno;

    unlink(path);
    errno = cause;
}

/* The last resort: takes the name with an empty file, which is then ours to replace. */
static bool reserve_and_rename(const char *from, const char *to)
{
    int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE);

    if (fd < 0)
        return false;
    close(fd);
    if (rename(from, to) == 0)
        return true;
    remove_keeping_errno(to);
    return false;
}

/* FAT and SMB have no hard links, NFS has no RENAME_NOREPLACE, and FUSE often has neither. Each of
 * the three ways fails if the name is taken. */
static bool move_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (link(from, to) != 0)
        return reserve_and_rename(from, to);
    unlink(from);
    return true;
}

static bool give_name(struct dfg_draft *draft, const char *path)
{
    char self[32];

    if (!draft->temporary[0]) {
        snprintf(self, sizeof(self), "/proc/self/fd/%d", draft->fd);
        return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    }
    if (!move_without_replacing(draft->temporary, path))
        return false;
    draft->temporary[0] = '\0';
    return true;
}

/* EINVAL is from a file system whose folders have nothing to sync. */
static bool sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);

    if (fd >= 0)
        close(fd);
    return synced;
}

bool dfg_draft_publish(struct dfg_draft *draft, const char *path)
{
    if (fsync(draft->fd) != 0 || !give_name(draft, path))
        return false;
    if (sync_folder(draft->folder))
        return true;
    remove_keeping_errno(path);
    return false;
}

void dfg_draft_close(struct dfg_draft *draft)
{
    int cause = errno;

    if (!draft->folder)
        return;
    if (draft->temporary[0])
        unlink(draft->temporary);
    close(draft->fd);
    draft->folder = NULL;
    errno = cause;
}

static bool rehearse(const char *folder, bool nameless)
{
    struct dfg_draft trial;

    /* A draft that is closed at once leaves us an unused name, which the next run would clear. */
    if (!create(&trial, folder, false))
        return false;
    dfg_draft_close(&trial);

    struct dfg_draft draft;
    bool works = create(&draft, folder, nameless) && dfg_draft_publish(&draft, trial.temporary);
    dfg_draft_close(&draft);
    if (works)
        unlink(trial.temporary);
    return works;
}

bool dfg_draft_open(struct dfg_draft *out, const char *folder)
{
    out->folder = NULL;
    remove_abandoned(folder);

    bool nameless = rehearse(folder, true);
    return (nameless || rehearse(folder, false)) && create(out, folder, nameless);
}
