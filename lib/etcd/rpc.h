/* One call on the wire: over the JSON gateway, or as gRPC. */
#ifndef DFG_RPC_H
#define DFG_RPC_H

#include "etcd/world.h"
#include "http/http.h"

enum dfg_transport { DFG_GATEWAY, DFG_GRPC };

const char *dfg_rpc_name(enum dfg_rpc rpc);

/* Starts request->server on the rpc. token may be NULL. Returns NULL when out of memory. */
struct dfg_transfer *dfg_rpc_send(struct dfg_http *http, struct dfg_http_request request,
                                  enum dfg_transport transport, enum dfg_rpc rpc,
                                  const ProtobufCMessage *message, const char *token);

/* Sets the fault, cause, remedy and reply of *out from a transfer that is done. The cause never
 * quotes the answer to a login. */
void dfg_rpc_receive(struct dfg_call *out, const struct dfg_transfer *transfer,
                     enum dfg_transport transport, enum dfg_rpc rpc);

/* Rewords a cause that quotes our token, which may be NULL. */
void dfg_rpc_hide_token(struct dfg_call *call, const char *token);

/* The parts of dfg_rpc_receive() that read a body. status is gRPC's, as text. */
void dfg_rpc_read_gateway(struct dfg_call *out, enum dfg_rpc rpc, long http_status,
                          const char *body, size_t size);
void dfg_rpc_read_grpc(struct dfg_call *out, enum dfg_rpc rpc, const char *status,
                       const char *message, const char *body, size_t size);

#endif
