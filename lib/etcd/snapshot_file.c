/* Checks the place for a snapshot, streams it into a draft, and names that once it is whole. */
#include "etcd/snapshot_file.h"

#include "util/draft.h"
#include "util/error.h"
#include "util/mounts.h"
#include "util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The disk may be etcd's own, and etcd stops if it cannot allocate its next WAL file. */
#define LEAVE_FREE (128 * DFG_MIB)
/* Starting the writeback as we go keeps the last sync short. The lock is not renewed during it. */
#define WRITE_BACK_EVERY (8 * DFG_MIB)

struct dfg_snapshot_file {
    char folder[PATH_MAX], path[PATH_MAX];
    struct dfg_draft draft;
    EVP_MD_CTX *hash;
    int64_t written, written_back;
};

static bool is_folder(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static void find_folder(char out[PATH_MAX], const char *target)
{
    char copy[PATH_MAX];
    bool meant_as_folder = is_folder(target) || target[strlen(target) - 1] == '/';

    snprintf(copy, sizeof(copy), "%s", target);
    snprintf(out, PATH_MAX, "%s", meant_as_folder ? target : dirname(copy));
}

static enum defrag_code fail_place(const char *place, struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_EINVAL, "--snapshot: cannot write to %s: %s", place,
                    strerror(errno));
}

static enum defrag_code check_lasting(const char *folder, struct defrag_error *err)
{
    const char *why = dfg_why_transient(folder);

    if (!why)
        return DEFRAG_OK;
    dfg_fail(err, DEFRAG_EINVAL, "--snapshot: a file in %s would not last: it is %s", folder, why);
    dfg_hint(err,
             "Give a folder on a disk, such as /var/backups on the host. In a container, mount");
    return dfg_hint(err, "a host folder or a persistent volume, and give its mount point.");
}

enum defrag_code dfg_snapshot_check_target(const char *target, struct defrag_error *err)
{
    char folder[PATH_MAX];
    struct stat info;

    if (!is_folder(target) && lstat(target, &info) == 0) {
        dfg_fail(err, DEFRAG_EINVAL, "--snapshot: %s exists, and is never replaced", target);
        return dfg_hint(err, "Give a new name, or a folder to have each snapshot named for you.");
    }
    if (!is_folder(target) && errno != ENOENT)
        return fail_place(target, err);
    find_folder(folder, target);
    if (check_lasting(folder, err) != DEFRAG_OK)
        return err->code;
    return access(folder, W_OK | X_OK) == 0 ? DEFRAG_OK : fail_place(folder, err);
}

enum defrag_code dfg_snapshot_check_folder(const char *target, struct defrag_error *err)
{
    if (!is_folder(target))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--snapshot: %s must be a folder, as each run saves one", target);
    return dfg_snapshot_check_target(target, err);
}

static enum defrag_code fail_to_write(const struct dfg_snapshot_file *file,
                                      struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_EFAILED, "cannot write %s: %s", file->path, strerror(errno));
}

static enum defrag_code check_room(const struct dfg_snapshot_file *file, int64_t size,
                                   struct defrag_error *err)
{
    struct statvfs disk;

    if (statvfs(file->folder, &disk) != 0)
        return fail_to_write(file, err);

    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (free_bytes - LEAVE_FREE >= size)
        return DEFRAG_OK;
    return dfg_fail(err, DEFRAG_EFAILED, "%s has %s free, too little for %s with %s to spare",
                    file->folder, DFG_SIZE(free_bytes), DFG_SIZE(size), DFG_SIZE(LEAVE_FREE));
}

enum defrag_code dfg_snapshot_file_open(struct dfg_snapshot_file **out, const char *target,
                                        const char *name, int64_t size, struct defrag_error *err)
{
    struct dfg_snapshot_file *file = *out = calloc(1, sizeof(*file));

    if (!file || !(file->hash = EVP_MD_CTX_new()) || !EVP_DigestInit(file->hash, EVP_sha256()))
        return dfg_fail_memory(err);
    find_folder(file->folder, target);
    if (is_folder(target))
        snprintf(file->path, PATH_MAX, "%s%s%s", target,
                 target[strlen(target) - 1] == '/' ? "" : "/", name);
    else
        snprintf(file->path, PATH_MAX, "%s", target);
    /* In this order, since the drafts of killed runs may be what fills the disk. */
    if (!dfg_draft_open(&file->draft, file->folder))
        return fail_to_write(file, err);
    return check_room(file, size, err);
}

static bool write_all(int fd, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, data, size));

        if (count <= 0)
            return false;
        data += count;
        size -= (size_t)count;
    }
    return true;
}

enum defrag_code dfg_snapshot_file_write(struct dfg_snapshot_file *file, const void *data,
                                         size_t size, struct defrag_error *err)
{
    if (!write_all(file->draft.fd, data, size))
        return fail_to_write(file, err);
    EVP_DigestUpdate(file->hash, data, size);
    file->written += (int64_t)size;
    if (file->written - file->written_back >= WRITE_BACK_EVERY) {
        sync_file_range(file->draft.fd, file->written_back, 0, SYNC_FILE_RANGE_WRITE);
        file->written_back = file->written;
    }
    return DEFRAG_OK;
}

enum defrag_code dfg_snapshot_file_finish(struct dfg_snapshot_file *file, const void *digest,
                                          size_t size, struct defrag_error *err)
{
    unsigned char ours[EVP_MAX_MD_SIZE];
    unsigned length = 0;

    if (!EVP_DigestFinal(file->hash, ours, &length) || size != length ||
        memcmp(ours, digest, size) != 0)
        return dfg_fail(err, DEFRAG_EFAILED, "what arrived does not match etcd's SHA-256");
    if (!write_all(file->draft.fd, digest, size) || !dfg_draft_publish(&file->draft, file->path))
        return fail_to_write(file, err);
    return DEFRAG_OK;
}

const char *dfg_snapshot_file_path(const struct dfg_snapshot_file *file)
{
    return file->path;
}

void dfg_snapshot_file_free(struct dfg_snapshot_file *file)
{
    if (!file)
        return;
    dfg_draft_close(&file->draft);
    EVP_MD_CTX_free(file->hash);
    free(file);
}
