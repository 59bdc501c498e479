/* Which finished runs a TTL and a history limit keep. */
#ifndef DFG_RESOURCES_RETENTION_H
#define DFG_RESOURCES_RETENTION_H

#include "kube/api.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What retention needs to know of a run. Times are Unix seconds, or DFG_UNKNOWN. */
struct dfg_past_run {
    int64_t created_at, completed_at;
    uint64_t version; /* Its resourceVersion, which orders runs that ended in the same second. */
    bool changed_cluster;
    void *object; /* The caller's own data about the run. */
};

/* ttl is in seconds. A negative one never expires. */
bool dfg_past_run_expired(const struct dfg_past_run *run, int64_t ttl, int64_t now);

void dfg_sort_newest_first(struct dfg_past_run *runs, size_t count, int64_t now);

/* runs is sorted newest first. Moves those to keep to the front, and returns their number.
 * Runs that changed the cluster are kept first, and the others fill what is left of the limit.
 * The newest is kept too, even as one over the limit, unless the limit is 0. */
size_t dfg_runs_to_keep(struct dfg_past_run *runs, size_t count, size_t limit);

struct dfg_record_history {
    const char *namespace_name, *cluster;
    const char *newest; /* The record that was just written. It always stays. */
    int64_t ttl;        /* Seconds, for records that have no TTL of their own; or DFG_UNKNOWN. */
    size_t limit;       /* At least 1. */
};

enum defrag_code dfg_record_prune(struct dfg_api *api, const struct dfg_record_history *history,
                                  struct defrag_error *err);

#endif
