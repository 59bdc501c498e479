/* Receives the stream of a Snapshot call piece by piece, so that memory stays constant. */
#ifndef DFG_DOWNLOAD_H
#define DFG_DOWNLOAD_H

#include "etcd/rpc.h"
#include "etcd/snapshot_file.h"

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
