#include "etcd/identity.h"

#include "etcd/reply.h"

/* Older releases list their members to anybody. Newer ones do not, but a Txn without keys needs no
 * permission and stays out of the raft log. A learner takes neither, and has only Status. */
bool dfg_identity_read(enum dfg_identity *identity, enum dfg_rpc *question,
                       const struct dfg_call *answer, uint64_t cluster_id)
{
    const Dfg__Header *header = dfg_reply_header(answer);
    bool wants_user = dfg_fault_denies_access(answer->fault);

    *identity = DFG_IDENTITY_UNCHECKED;
    if (*question == DFG_RPC_MEMBER_LIST && (wants_user || answer->fault == DFG_FAULT_LEARNER)) {
        *question = wants_user ? DFG_RPC_TXN : DFG_RPC_STATUS;
        return true;
    }
    if (answer->reply)
        *identity =
            header && header->cluster_id == cluster_id ? DFG_IDENTITY_OURS : DFG_IDENTITY_FOREIGN;
    else if (wants_user || answer->fault == DFG_FAULT_NOSPACE)
        *identity = DFG_IDENTITY_WITHHELD;
    return false;
}
