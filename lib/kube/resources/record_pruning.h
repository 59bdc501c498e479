/* Deleting the old records of run --record. */
#ifndef DFG_RECORD_PRUNING_H
#define DFG_RECORD_PRUNING_H

#include "kube/client/api.h"

struct dfg_record_history {
    const char *namespace_name, *cluster;
    const char *newest; /* The record that was just written. It always stays. */
    int64_t ttl;        /* Seconds, for records that have no TTL of their own; or DFG_UNKNOWN. */
    size_t limit;       /* At least 1. */
};

enum defrag_code dfg_record_prune(struct dfg_api *api, const struct dfg_record_history *history,
                                  struct defrag_error *err);

#endif
