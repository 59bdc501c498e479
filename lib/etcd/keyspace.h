/* What a few cheap reads tell of the keys and their history. They go to a follower, if any. */
#ifndef DFG_KEYSPACE_H
#define DFG_KEYSPACE_H

#include "core/findings.h"
#include "etcd/session.h"

struct dfg_history {
    int64_t kept;  /* Revisions since the last compaction. */
    int64_t floor; /* The oldest revision that can still be read. */
    int64_t keys;  /* DFG_UNKNOWN until they are counted. */
};

/* Whether this revision can still be read. */
bool dfg_keyspace_keeps(struct dfg_session *session, int64_t revision);
/* Returns false if that could not be found out. */
bool dfg_keyspace_history(struct dfg_history *out, struct dfg_session *session);
/* The number of keys, or DFG_UNKNOWN. It loads no value, but the member walks its whole index, and
 * holds up its writes meanwhile. */
int64_t dfg_keyspace_count(struct dfg_session *session);

/* Goes by the names of keys, so it is for where no pass over the database has seen the values. */
enum dfg_kubernetes dfg_keyspace_kubernetes(struct dfg_session *session);

#endif
