/* Chooses the next range to read, so that reading every key costs etcd little.
 *
 * etcd counts every key of a range, whatever the limit. Paging towards the end of the keyspace
 * would count each key once for every page before it. So we read in windows: a window is the rest
 * of the keys that share their first bits with the last key read. A window of too many keys is
 * narrowed to what its last page had in common, and one that has been read is widened step by step.
 *
 * A key is then counted by a few dozen pages of its own window, and a few times more for each fork
 * on its path through the tree of keys. */
#ifndef DFG_PAGER_H
#define DFG_PAGER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dfg_key {
    uint8_t *data;
    size_t length;
};

struct dfg_pager {
    /* The range to read next, unless done. An empty end means the end of the keyspace. */
    struct dfg_key from, end;
    bool done;

    struct dfg_key last;
    uint8_t *forks; /* For each byte of the last key, whether an earlier key first differs there. */
    size_t capacity; /* Of each of the four buffers. */
    size_t prefix_bits, window_bits;
    size_t page_bits; /* How many the keys of this page share. */
    int64_t page_keys;
};

/* Covers the keys that start with the prefix. Returns false when out of memory. Release the pager
 * either way. */
bool dfg_pager_start(struct dfg_pager *pager, const void *prefix, size_t length);
void dfg_pager_release(struct dfg_pager *pager);

/* Whether this key is in the range, and after those that were added. */
bool dfg_pager_expects(const struct dfg_pager *pager, const uint8_t *key, size_t length);
/* Takes each key of a page, which must be expected. Returns false when out of memory. */
bool dfg_pager_add(struct dfg_pager *pager, const uint8_t *key, size_t length);
/* Ends a page. more and count are etcd's: whether the range has more keys, and how many in all. */
void dfg_pager_turn(struct dfg_pager *pager, bool more, int64_t count);

#endif
