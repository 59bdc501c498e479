/* Receives a snapshot's stream, for a reader or for a file in a place that lasts. */
#include "etcd/download.h"

#include "util/file.h"
#include "util/text.h"
#include "util/units.h"

#include <arpa/inet.h>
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

/* Checks the place for a snapshot, streams it into a draft, and names that once it is whole. */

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

/* Opens a private temporary file, if the disk has room for size bytes. name is used if target is a
 * folder. Free *out whatever the result. */
static enum defrag_code snapshot_file_open(struct dfg_snapshot_file **out, const char *target,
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

static enum defrag_code snapshot_file_write(struct dfg_snapshot_file *file, const void *data,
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

/* Checks what was written against etcd's SHA-256, appends that, syncs, and names the file. */
static enum defrag_code snapshot_file_finish(struct dfg_snapshot_file *file, const void *digest,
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

static const char *snapshot_file_path(const struct dfg_snapshot_file *file)
{
    return file->path;
}

/* Removes the temporary file. Accepts NULL. */
static void snapshot_file_free(struct dfg_snapshot_file *file)
{
    if (!file)
        return;
    dfg_draft_close(&file->draft);
    EVP_MD_CTX_free(file->hash);
    free(file);
}

/* Splits a snapshot's stream into messages, and passes their data on to a file or a reader. */

#define FRAME_HEADER 5
#define MAX_SNAPSHOT (UINT64_C(1) << 50)

/* gRPC puts a length before each message, and the gateway a newline after it. Returns 0 until the
 * first message is whole. */
static size_t message_size(const char *data, size_t size, enum dfg_transport transport)
{
    uint32_t length = 0;

    if (transport == DFG_GATEWAY) {
        const char *end = memchr(data, '\n', size);

        return end ? (size_t)(end - data) + 1 : 0;
    }
    if (size < FRAME_HEADER)
        return 0;
    memcpy(&length, data + 1, sizeof(length));
    return ntohl(length) <= size - FRAME_HEADER ? FRAME_HEADER + ntohl(length) : 0;
}

/* Returns NULL for an error or a malformed message. */
static Dfg__Snapshot *parse_piece(const char *data, size_t size, enum dfg_transport transport)
{
    struct dfg_call piece = { .max_reply = size };

    if (transport == DFG_GATEWAY)
        dfg_rpc_read_gateway(&piece, DFG_RPC_SNAPSHOT, 200, data, size);
    else
        dfg_rpc_read_grpc(&piece, DFG_RPC_SNAPSHOT, "0", NULL, data, size);
    return piece.reply;
}

static enum defrag_code open_receiver(struct dfg_receiver *receiver,
                                      const struct dfg_download *download, struct defrag_error *err)
{
    if (!download->contents)
        return snapshot_file_open(&receiver->file, download->target, download->name, download->size,
                                  err);
    receiver->reader = dfg_reader_new(download->question);
    return receiver->reader ? DEFRAG_OK : dfg_fail_memory(err);
}

static enum defrag_code pass_on(struct dfg_receiver *receiver, struct dfg_download *download,
                                const Dfg__Snapshot *piece, struct defrag_error *err)
{
    if (piece->blob.len == 0 || piece->remaining_bytes > MAX_SNAPSHOT)
        return dfg_fail(err, DEFRAG_EFAILED, "it sent a piece of an impossible size");

    int64_t left = (int64_t)(piece->remaining_bytes + piece->blob.len);
    if (download->received == 0) {
        download->size = left;
        if (open_receiver(receiver, download, err) != DEFRAG_OK)
            return err->code;
    }
    if (download->received + left != download->size)
        return dfg_fail(err, DEFRAG_EFAILED, "its pieces do not add up");
    download->received += (int64_t)piece->blob.len;
    if (receiver->reader)
        return dfg_reader_feed(receiver->reader, piece->blob.data, piece->blob.len, err);
    return snapshot_file_write(receiver->file, piece->blob.data, piece->blob.len, err);
}

static bool has_all_data(const struct dfg_download *download)
{
    return download->size > 0 && download->received == download->size;
}

static void fail_call(struct dfg_call *call, const char *cause)
{
    call->fault = DFG_FAULT_REFUSED;
    dfg_format(call->cause, sizeof(call->cause), "%s", cause);
}

bool dfg_receiver_take(struct dfg_receiver *receiver, struct dfg_call *call,
                       struct dfg_transfer *transfer, enum dfg_transport transport)
{
    enum defrag_code code = DEFRAG_OK;
    struct defrag_error err;
    size_t taken = 0;

    while (transfer->status == 200 && code == DEFRAG_OK && !has_all_data(call->download)) {
        size_t size = message_size(transfer->body + taken, transfer->body_size - taken, transport);
        Dfg__Snapshot *piece = size ? parse_piece(transfer->body + taken, size, transport) : NULL;

        if (!piece)
            break;
        code = pass_on(receiver, call->download, piece, &err);
        dfg__snapshot__free_unpacked(piece, NULL);
        taken += size;
    }
    dfg_transfer_consume(transfer, taken);
    if (code != DEFRAG_OK)
        fail_call(call, err.message);
    return code == DEFRAG_OK;
}

static enum defrag_code finish_file(struct dfg_snapshot_file *file, struct dfg_download *download,
                                    const Dfg__Snapshot *digest, struct defrag_error *err)
{
    if (snapshot_file_finish(file, digest->blob.data, digest->blob.len, err) != DEFRAG_OK)
        return err->code;
    dfg_format(download->path, sizeof(download->path), "%s", snapshot_file_path(file));
    return DEFRAG_OK;
}

void dfg_receiver_finish(struct dfg_receiver *receiver, struct dfg_call *call)
{
    const Dfg__Snapshot *digest = call->reply;
    struct defrag_error err;

    if (!digest)
        return;
    if (!has_all_data(call->download))
        fail_call(call, "the stream ended early");
    else if (receiver->reader ? dfg_reader_finish(call->download->contents, receiver->reader, &err)
                              : finish_file(receiver->file, call->download, digest, &err))
        fail_call(call, err.message);
}

void dfg_receiver_release(struct dfg_receiver *receiver)
{
    snapshot_file_free(receiver->file);
    dfg_reader_free(receiver->reader);
}
