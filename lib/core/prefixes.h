/* The largest key prefixes, summed as `du` sums folders, in bounded memory. */
#ifndef DFG_PREFIXES_H
#define DFG_PREFIXES_H

#include <stddef.h>
#include <stdint.h>

#define DFG_TOP_PREFIXES 20

struct dfg_prefix {
    char prefix[320];
    int64_t keys, bytes;
};

#define DFG_PREFIX_DEPTH 3

/* Starts zeroed. */
struct dfg_prefix_tally {
    const char *under; /* What every key starts with, or NULL. Depth counts from its end. */
    struct dfg_open_prefix {
        char key[128]; /* What follows `under`. */
        size_t length;
        int64_t keys, bytes, largest_child;
    } open[DFG_PREFIX_DEPTH];
    size_t depth;
    struct dfg_prefix top[DFG_TOP_PREFIXES]; /* Largest first, once finished. */
    size_t count;
};

/* Keys must come in order. */
void dfg_prefixes_add(struct dfg_prefix_tally *tally, const char *key, size_t length,
                      int64_t bytes);
void dfg_prefixes_finish(struct dfg_prefix_tally *tally);

#endif
