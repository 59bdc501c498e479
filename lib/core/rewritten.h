/* The keys that have been written most often, in bounded memory. */
#ifndef DFG_REWRITTEN_H
#define DFG_REWRITTEN_H

#include <stddef.h>
#include <stdint.h>

#define DFG_TOP_REWRITTEN 10

/* Starts zeroed. */
struct dfg_rewritten {
    struct dfg_rewritten_key {
        char key[256];   /* Safe to print. One that was cut short ends in "...". */
        int64_t version; /* etcd's count of the writes since the key was created. */
        int64_t bytes;
    } top[DFG_TOP_REWRITTEN]; /* Highest version first. */
    size_t count;
};

/* Ignores a key that was written only once. */
void dfg_rewritten_add(struct dfg_rewritten *rewritten, const char *key, size_t length,
                       int64_t version, int64_t bytes);

#endif
