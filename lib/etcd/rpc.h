/* One call on the wire: over the JSON gateway, or as gRPC. */
#ifndef DFG_ETCD_RPC_H
#define DFG_ETCD_RPC_H

#include "etcd.pb-c.h"
#include "etcd/world.h"
#include "http/http.h"

/* Returns NULL when out of memory. Free the result with protobuf_c_message_free_unpacked(). */
Dfg__Metrics *dfg_metrics_page_read(const char *page);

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

/* The one place that checks replies. A session passes each through here before its caller sees it,
 * so that a call without a fault has a reply that keeps these promises:
 *
 * - Status, MemberList, Range and Txn have a header that names a member.
 * - Revisions and counts are neither negative nor near overflow.
 * - A member list has 1 to DFG_MAX_MEMBERS members, with distinct IDs and a voter among them.
 * - A range holds only keys that were asked for, and no more than the limit. */

#define DFG_GIVE_A_VOTER "Give the client URL of a voting member in --endpoints."

/* Takes a call that is done. Turns a reply that breaks a promise into a fault, and frees it. */
void dfg_reply_validate(struct dfg_call *call);

/* Returns NULL without a reply, or if the reply has no header. */
const Dfg__Header *dfg_reply_header(const struct dfg_call *call);

/* Returns NULL if no member has that ID. */
const Dfg__Member *dfg_find_listed(const Dfg__MemberList *list, uint64_t id);

#endif
