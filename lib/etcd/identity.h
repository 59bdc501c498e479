/* Asks an advertised URL which cluster it belongs to, before it gets our token or password.
 * This catches a stale or mistaken URL. A server that lies is kept out by TLS alone. */
#ifndef DFG_IDENTITY_H
#define DFG_IDENTITY_H

#include "etcd/world.h"

enum dfg_identity {
    DFG_IDENTITY_UNCHECKED,
    DFG_IDENTITY_GIVEN, /* The user named this URL for these credentials. */
    DFG_IDENTITY_OURS,
    DFG_IDENTITY_WITHHELD, /* It tells only those who log in. It gets the token, not the password.
                            */
    DFG_IDENTITY_FOREIGN,
};

#define DFG_FIRST_IDENTITY_QUESTION DFG_RPC_MEMBER_LIST

/* Reads the answer to a question that was sent empty and without credentials. Returns whether to
 * ask again, with the new *question. *identity stays unchecked if the server failed. */
bool dfg_identity_read(enum dfg_identity *identity, enum dfg_rpc *question,
                       const struct dfg_call *answer, uint64_t cluster_id);

#endif
