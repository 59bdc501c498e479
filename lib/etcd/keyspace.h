/* What fills the store. Only reads, from a follower where there is one. */
#ifndef DFG_KEYSPACE_H
#define DFG_KEYSPACE_H

#include "core/prefixes.h"
#include "core/rewritten.h"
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

struct dfg_scan {
    /* Given: where to stop early, and what to find out. Each pointer may be NULL. */
    const char *prefix; /* Only the keys that start with this are read. */
    int64_t max_bytes, max_ms;
    struct dfg_prefix_tally *tally;
    struct dfg_rewritten *rewritten;
    const struct dfg_history *history;

    /* Found. Bytes are those of keys and values. */
    bool complete;
    int64_t keys, bytes;
    bool only_created; /* No revision of that history overwrote or deleted a key. */
};

enum defrag_code dfg_keyspace_scan(struct dfg_scan *scan, struct dfg_session *session,
                                   struct defrag_error *err);

#endif
