/* Whatever a server sends: gateway JSON, gRPC frames, /metrics, and the keys inside a reply. */
#include "etcd/keys.h"
#include "etcd/rpc.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_keys(const Dfg__Range *range)
{
    static struct dfg_cluster cluster;

    dfg_runner_keys_read(&cluster, range, 0);
}

static void finish(struct dfg_call *call, enum dfg_rpc rpc)
{
    if (!call->reply == !call->fault)
        abort();
    if (call->reply && rpc == DFG_RPC_RANGE)
        read_keys(call->reply);
    protobuf_c_message_free_unpacked(call->reply, NULL);
    *call = (struct dfg_call){ 0 };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *body = memcpy(calloc(1, size + 1), data, size);
    struct dfg_call call = { 0 };

    for (enum dfg_rpc rpc = DFG_RPC_STATUS; rpc <= DFG_RPC_TXN; rpc++) {
        dfg_rpc_read_gateway(&call, rpc, rpc == DFG_RPC_TXN ? 500 : 200, body, size);
        finish(&call, rpc);
        dfg_rpc_read_grpc(&call, rpc, rpc == DFG_RPC_TXN ? "9" : "0", body, body, size);
        finish(&call, rpc);
    }
    protobuf_c_message_free_unpacked(&dfg_metrics_page_read(body)->base, NULL);
    free(body);
    return 0;
}
