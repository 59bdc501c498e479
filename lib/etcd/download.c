/* Splits a snapshot's stream into messages, and passes their data on to a file or a reader. */
#include "etcd/download.h"

#include "util/error.h"

#include <arpa/inet.h>
#include <string.h>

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
        return dfg_snapshot_file_open(&receiver->file, download->target, download->name,
                                      download->size, err);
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
    return dfg_snapshot_file_write(receiver->file, piece->blob.data, piece->blob.len, err);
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
    if (dfg_snapshot_file_finish(file, digest->blob.data, digest->blob.len, err) != DEFRAG_OK)
        return err->code;
    dfg_format(download->path, sizeof(download->path), "%s", dfg_snapshot_file_path(file));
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
    dfg_snapshot_file_free(receiver->file);
    dfg_reader_free(receiver->reader);
}
