/* The pages of a bbolt file, summarised as they stream by. Only at the end is it known which of
 * them are in use: the others are stale, or parts of values that look like pages. */
#ifndef DFG_CONTENTS_PAGES_H
#define DFG_CONTENTS_PAGES_H

#include "defrag.h"

#define DFG_PAGE_HEADER 16
#define DFG_ELEMENT_HEADER 16
#define DFG_GROUP_BITS 17
#define DFG_STAMP_BITS 5
#define DFG_MAX_FRAMING 63
#define DFG_MAX_BUCKETS 64

struct dfg_bytes {
    const uint8_t *data;
    size_t size;
};

enum dfg_item_kind {
    DFG_ITEM_OTHER,
    DFG_ITEM_PUT,           /* id is a hash of the key. */
    DFG_ITEM_DELETION,      /* The same. */
    DFG_ITEM_COMPACTION,    /* id is the revision. */
    DFG_ITEM_NOSPACE,       /* An alarm. id is 1. */
    DFG_ITEM_BUCKET,        /* id is its root page, and group its name. */
    DFG_ITEM_INLINE_BUCKET, /* id is its leaf's cell, and group its name. */
};

/* An entry's revision, against the one that the question would compact at. */
enum dfg_age { DFG_AGE_AFTER, DFG_AGE_AT, DFG_AGE_BEFORE };

/* What is kept of one element of a leaf. Nearly all of the reader's memory is these 16 bytes. */
struct dfg_item {
    uint64_t id;
    uint32_t size : 29; /* Of bbolt's key and value. */
    uint32_t kind : 3;
    uint32_t group : DFG_GROUP_BITS;
    uint32_t stamp : DFG_STAMP_BITS; /* Tells the versions of a key apart, mostly. */
    uint32_t framing : 6;            /* What the KeyValue message adds to etcd's key and value. */
    uint32_t age : 2;
    uint32_t superseded : 1;          /* The key has a later entry. */
    uint32_t superseded_as_asked : 1; /* It has one that is not DFG_AGE_AFTER. */
};

/* A page's summary. An item for each element follows it. */
struct dfg_node {
    int64_t last_revision;
    uint32_t pages : 29;
    uint32_t type : 3;
    uint16_t count;
    uint16_t at_last_revision; /* How many entries have that revision. */
};

union dfg_cell {
    struct dfg_node node;
    struct dfg_item item;
};

struct dfg_element {
    struct dfg_bytes key;
    struct dfg_bytes value; /* Only the first 2 MiB or so, if it is longer. */
    size_t value_size;
};

/* Fills in what is etcd's about an element, given in its leaf's order. False if out of memory. */
typedef bool dfg_describe(void *context, struct dfg_item *item, struct dfg_node *leaf,
                          const struct dfg_element *element);

enum dfg_bucket_name {
    DFG_BUCKET_OTHER,
    DFG_BUCKET_ALARM,
    DFG_BUCKET_KEY,
    DFG_BUCKET_LEASE,
    DFG_BUCKET_MEMBERS,
    DFG_BUCKET_META,
};

struct dfg_bucket {
    enum dfg_bucket_name name;
    size_t name_length;
    size_t first_leaf, end_leaf;
};

/* What the root leads to. It lives as long as the pages. */
struct dfg_tree {
    int64_t page_size, pages, used_pages;
    struct dfg_bucket buckets[DFG_MAX_BUCKETS];
    size_t bucket_count;
    union dfg_cell *cells;
    uint32_t *leaves; /* Their cells, in the order of buckets and keys. */
    size_t leaf_count;
};

static inline struct dfg_node *dfg_leaf(const struct dfg_tree *tree, size_t index)
{
    return &tree->cells[tree->leaves[index]].node;
}

static inline struct dfg_item *dfg_item(const struct dfg_tree *tree, size_t leaf, size_t index)
{
    return &tree->cells[tree->leaves[leaf] + 1 + index].item;
}

struct dfg_pages;

/* Returns NULL when out of memory. */
struct dfg_pages *dfg_pages_new(dfg_describe *describe, void *context);
enum defrag_code dfg_pages_feed(struct dfg_pages *pages, const uint8_t *data, size_t size,
                                struct defrag_error *err);
/* What the file says of its own size. It is known before any element is described. */
int64_t dfg_pages_size(const struct dfg_pages *pages);
enum defrag_code dfg_pages_finish(const struct dfg_tree **out, struct dfg_pages *pages,
                                  struct defrag_error *err);
/* Accepts NULL. */
void dfg_pages_free(struct dfg_pages *pages);

/* Returns the array with room for `needed` members, or NULL, which leaves it as it was. */
void *dfg_grow(void *array, size_t *capacity, size_t needed, size_t member_size);

#endif
