/* What fills an etcd database, from one pass over its bytes. No value is kept. */
#ifndef DFG_CONTENTS_CONTENTS_H
#define DFG_CONTENTS_CONTENTS_H

#include "defrag.h"

#define DFG_PREFIX_ROWS 20
#define DFG_REWRITTEN_ROWS 10
#define DFG_EVENT_PREFIXES 128
#define DFG_LATEST_REVISION INT64_MAX

/* Zeroed, it asks for nothing special. The strings may be NULL, and must outlive the reader. */
struct dfg_question {
    const char *under;         /* Limits `prefixes` and `rewritten` to the keys that start so. */
    int64_t compact_at;        /* For `after.as_asked`. 0 is no compaction. */
    const char *delete_events; /* The same: a namespace or "*". Implies the latest revision. */
    /* As "3.5.12". Releases differ in which deletions a compaction keeps. NULL means a new one. */
    const char *etcd_version;
};

/* Bytes are those of keys and values. History is every entry but the last of a live key. */
struct dfg_amount {
    int64_t keys, bytes, history_bytes;
};

/* All text here and below is safe to print, and empty where it does not apply. */
struct dfg_prefix_row {
    char prefix[320];
    int64_t keys, bytes, history_bytes;
    char writer[132]; /* The Kubernetes field manager that wrote most of those bytes. */
};

struct dfg_rewritten_row {
    char key[256];   /* One that was cut short ends in "...". */
    int64_t version; /* etcd's count of the writes since the key was created. */
    int64_t bytes;
};

/* Where most of one kind of bytes are. Under Kubernetes that is the largest resource, and its
 * namespace if one holds more than half. Otherwise it is the longest prefix that holds more than
 * half, or else the largest of the shortest. */
struct dfg_culprit {
    int64_t bytes; /* Of that kind. 0 if there is no culprit. */
    int64_t keys;  /* Live ones. */
    char prefix[260];
    bool literal;       /* No byte of the prefix was replaced, so a command may use it. */
    bool kubernetes;    /* Most bytes of that kind are Kubernetes objects. */
    char resource[260]; /* As kubectl takes it: "pods", "widgets.example.com". */
    char namespace_name[64];
    char writer[132];
};

/* One API server's Events are under PREFIX/events/NAMESPACE/. */
struct dfg_event_prefix {
    char prefix[128]; /* Literal, and ends in "/events/". */
    bool mixed;       /* Other keys may be there too. */
};

struct dfg_contents {
    int64_t page_size;
    int64_t size;       /* As dbSize. */
    int64_t free_bytes; /* In pages that nothing refers to. */
    int64_t revision;
    int64_t compact_revision; /* 0 if it was never compacted. */
    int64_t leases, members;
    bool nospace; /* That alarm is on. */
    struct dfg_amount all, under;
    struct dfg_amount events; /* Kubernetes' own, under `event_prefixes`. Part of `all`. */
    int64_t asked_events;     /* How many keys `delete_events` would delete. */
    bool kubernetes;          /* Some live value is a Kubernetes object. */
    bool api_server_compacts; /* The key by which API servers time their compactions is there. */

    /* dbSize after a defragmentation, and what came before it. */
    struct dfg_sizes_after {
        int64_t defragment;
        int64_t compaction;     /* At the latest revision. */
        int64_t largest_events; /* That, after deleting those of `events_culprit`'s namespace. */
        int64_t all_events;
        int64_t as_asked;
    } after;

    struct dfg_culprit history_culprit, live_culprit;
    struct dfg_culprit lasting_culprit; /* Of what would be live without `events`. */
    /* Always names the largest namespace. Its keys and bytes are summed over all API servers. */
    struct dfg_culprit events_culprit;

    struct dfg_prefix_row prefixes[DFG_PREFIX_ROWS]; /* By live bytes plus history. */
    size_t prefix_count;
    bool crowded; /* With this many prefixes, small ones may be missing and others a little low. */
    struct dfg_rewritten_row rewritten[DFG_REWRITTEN_ROWS]; /* Live keys, by version. */
    size_t rewritten_count;
    struct dfg_event_prefix event_prefixes[DFG_EVENT_PREFIXES]; /* The largest, in that order. */
    size_t event_prefix_count;
};

struct dfg_reader;

/* Returns NULL when out of memory. */
struct dfg_reader *dfg_reader_new(const struct dfg_question *question);
/* Takes the next bytes, in pieces of any size. It ignores what follows the last page, such as a
 * snapshot's digest. An error is DEFRAG_EINVAL or DEFRAG_ENOMEM, with a message that reads on from
 * "cannot read X: ". After one, only free the reader. */
enum defrag_code dfg_reader_feed(struct dfg_reader *reader, const void *data, size_t size,
                                 struct defrag_error *err);
/* Call it once. It takes up to 0.2 s for each GiB. On failure *out is zeroed. */
enum defrag_code dfg_reader_finish(struct dfg_contents *out, struct dfg_reader *reader,
                                   struct defrag_error *err);
/* Accepts NULL. */
void dfg_reader_free(struct dfg_reader *reader);

/* Returns false to give up. */
typedef bool dfg_read_progress(void *context, int64_t done, int64_t total);

/* Reads a snapshot, whose digest it checks, a `db` file, or the one in a data folder. The message
 * names the file. Fails with DEFRAG_EINVAL, also for the file of a running member, or with
 * DEFRAG_ECANCELLED or DEFRAG_ENOMEM. progress may be NULL. */
enum defrag_code dfg_contents_of_path(struct dfg_contents *out, const char *path,
                                      const struct dfg_question *question,
                                      dfg_read_progress *progress, void *context,
                                      struct defrag_error *err);

#endif
