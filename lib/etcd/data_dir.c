/* Finds whose data a folder holds, the free space beside its database, and leftover copies. */
#include "etcd/data_dir.h"

#include "util/text.h"

#include "etcd.pb-c.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define METADATA_RECORD 1
#define WAL_HEAD 256

static DIR *open_subfolder(const char *folder, const char *name)
{
    char path[PATH_MAX];

    errno = ENAMETOOLONG;
    return snprintf(path, sizeof(path), "%s/member/%s", folder, name) < PATH_MAX ? opendir(path)
                                                                                 : NULL;
}

static const char *next_match(DIR *folder, const char *pattern)
{
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            return entry->d_name;
    return NULL;
}

static void read_record(struct dfg_disk *out, const uint8_t *data, size_t size)
{
    Dfg__WalRecord *record = dfg__wal_record__unpack(NULL, size, data);
    Dfg__WalMetadata *metadata =
        record && record->type == METADATA_RECORD
            ? dfg__wal_metadata__unpack(NULL, record->data.len, record->data.data)
            : NULL;

    if (metadata) {
        out->member = metadata->member_id;
        out->cluster = metadata->cluster_id;
    }
    dfg__wal_metadata__free_unpacked(metadata, NULL);
    dfg__wal_record__free_unpacked(record, NULL);
}

/* Each WAL file begins with a checksum record and then the member's and the cluster's ID. A record
 * follows a little-endian word that holds its size, and is padded to a multiple of 8 bytes. */
void dfg_wal_head_read(struct dfg_disk *out, const uint8_t *head, size_t length)
{
    uint64_t word = 0;

    for (size_t at = 0; !out->member && at + sizeof(word) <= length;) {
        memcpy(&word, head + at, sizeof(word));
        at += sizeof(word);

        size_t size = (uint32_t)le64toh(word);
        if (size > length - at)
            return;
        read_record(out, head + at, size);
        at += (size + 7) / 8 * 8;
    }
}

static void read_wal_file(struct dfg_disk *out, DIR *folder, const char *name)
{
    int fd = openat(dirfd(folder), name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint8_t head[WAL_HEAD];

    if (fd < 0)
        return;
    if (read(fd, head, sizeof(head)) == sizeof(head))
        dfg_wal_head_read(out, head, sizeof(head));
    close(fd);
}

/* With etcd's --wal-dir there is no log here, and nothing else in the folder names its member. */
static void read_owner(struct dfg_disk *out, const char *folder)
{
    DIR *wal = open_subfolder(folder, "wal");

    if (!wal)
        return;
    for (const char *name; !out->member && (name = next_match(wal, "*.wal"));)
        read_wal_file(out, wal, name);
    closedir(wal);
}

static void take_free_space(struct dfg_disk *out, const struct statvfs *disk)
{
    out->free = (int64_t)(disk->f_bavail * disk->f_frsize);
    out->measured = true;
}

static void read_space(struct dfg_disk *out, DIR *snap)
{
    struct statvfs disk;
    struct stat info;

    if (fstatat(dirfd(snap), "db", &info, 0) != 0 || fstatvfs(dirfd(snap), &disk) != 0) {
        dfg_format(out->problem, sizeof(out->problem), "cannot find its member/snap/db: %s",
                   strerror(errno));
        return;
    }
    take_free_space(out, &disk);
    for (const char *name; (name = next_match(snap, "db.tmp*"));) {
        out->leftovers++;
        if (fstatat(dirfd(snap), name, &info, 0) == 0)
            out->leftover_bytes += info.st_blocks * S_BLKSIZE;
    }
}

/* A folder that only etcd's user may enter still tells how full its disk is. */
static bool read_space_from_outside(struct dfg_disk *out, const char *folder)
{
    static const char *const deepest_first[] = { "/member/snap", "/member", "" };
    char path[PATH_MAX];
    struct statvfs disk;

    for (size_t i = 0; i < DFG_COUNT(deepest_first); i++) {
        snprintf(path, sizeof(path), "%s%s", folder, deepest_first[i]);
        if (statvfs(path, &disk) == 0) {
            take_free_space(out, &disk);
            out->closed = true;
            return true;
        }
    }
    return false;
}

void dfg_data_dir_read(struct dfg_disk *out, const char *folder)
{
    DIR *snap = open_subfolder(folder, "snap");
    int cause = errno;

    *out = (struct dfg_disk){ 0 };
    if (snap) {
        read_space(out, snap);
        closedir(snap);
    } else if (cause != EACCES || !read_space_from_outside(out, folder)) {
        dfg_format(out->problem, sizeof(out->problem), "cannot read %s/member/snap: %s", folder,
                   strerror(cause));
    }
    if (out->measured)
        read_owner(out, folder);
}

int dfg_data_dir_sync(const char *folder)
{
    DIR *snap = open_subfolder(folder, "snap");
    int cause = snap && fsync(dirfd(snap)) == 0 ? 0 : errno;

    if (snap)
        closedir(snap);
    return cause;
}
