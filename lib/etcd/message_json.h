/* The messages of etcd.proto to and from the gateway's JSON, by their descriptors. */
#ifndef DFG_ETCD_MESSAGE_JSON_H
#define DFG_ETCD_MESSAGE_JSON_H

#include "util/json.h"

#include <protobuf-c/protobuf-c.h>

/* Returns NULL when out of memory. */
cJSON *dfg_message_to_json(const ProtobufCMessage *message);

/* Ignores unknown fields. Returns NULL if a known one has the wrong type.
 * Free the result with protobuf_c_message_free_unpacked(). */
ProtobufCMessage *dfg_message_from_json(const ProtobufCMessageDescriptor *descriptor,
                                        const cJSON *json);

#endif
