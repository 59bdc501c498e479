/* A snapshot on its way from a member. */
#ifndef DFG_ETCD_DOWNLOAD_H
#define DFG_ETCD_DOWNLOAD_H

#include "defrag.h"
#include "etcd/rpc.h"

struct dfg_snapshot_file;

/* Fails with DEFRAG_EINVAL unless target is a folder that we can write to, or a new name in one,
 * and that outlasts a container and a boot. Writes nothing. */
enum defrag_code dfg_snapshot_check_target(const char *target, struct defrag_error *err);
/* The same for a caller that saves many snapshots, so that target must be a folder. */
enum defrag_code dfg_snapshot_check_folder(const char *target, struct defrag_error *err);

/* Starts zeroed. Release it in any case. */
struct dfg_receiver {
    struct dfg_snapshot_file *file;
    struct dfg_reader *reader;
};

/* Takes the pieces of data that have arrived out of the transfer, and passes them on. What follows
 * them, a digest or an error, stays to be read as the call's reply. Returns false, with the call's
 * fault set, if they cannot be saved or read. */
bool dfg_receiver_take(struct dfg_receiver *receiver, struct dfg_call *call,
                       struct dfg_transfer *transfer, enum dfg_transport transport);
/* For a call that has ended: finishes the file or the contents, or sets the call's fault. */
void dfg_receiver_finish(struct dfg_receiver *receiver, struct dfg_call *call);
void dfg_receiver_release(struct dfg_receiver *receiver);

#endif
