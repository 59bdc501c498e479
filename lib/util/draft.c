/* Drafts have no name where O_TMPFILE and hard links work. Elsewhere they have a temporary one, and
 * a lock that tells them from those of a killed process. */
#include "util/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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
