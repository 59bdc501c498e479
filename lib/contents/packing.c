/* Replays etcd's defragmentation on sizes alone: it appends each bucket's elements to a new file,
 * and commits now and then. At a commit, bbolt splits the last leaf, which has taken them all. */
#include "contents/packing.h"

#include <stdlib.h>
#include <string.h>

#define ELEMENTS_PER_COMMIT 10000
#define FILL_PERCENT 90
#define MIN_ELEMENTS 2 /* On each side of a split. */
#define BUCKET_HEADER 16
#define BRANCH_ELEMENT (DFG_ELEMENT_HEADER + 17) /* A revision's key. The others are too few. */
#define NEW_FILE_PAGES 4                         /* Two meta pages, a freelist and an empty root. */

struct packer {
    int64_t page_size;
    int64_t pages; /* In the file. */
    /* A commit frees the pages that it rewrites, and only a later one can use them. */
    int64_t reusable, freed;
    int64_t uncommitted;
    int64_t root_bytes;

    /* The bucket that is being written. */
    uint32_t *last_leaf; /* Its elements' sizes, with their headers. */
    size_t count;
    int64_t last_leaf_pages, full_leaves, branches, depth;
};

static int64_t pages_for(const struct packer *packer, int64_t bytes)
{
    return (bytes + packer->page_size - 1) / packer->page_size;
}

static void allocate(struct packer *packer, int64_t pages)
{
    if (pages <= packer->reusable)
        packer->reusable -= pages;
    else
        packer->pages += pages;
}

static int64_t leaf_bytes(const uint32_t *sizes, size_t count)
{
    int64_t bytes = DFG_PAGE_HEADER;

    for (size_t i = 0; i < count; i++)
        bytes += sizes[i];
    return bytes;
}

static void write_leaves(struct packer *packer)
{
    const uint32_t *sizes = packer->last_leaf;
    size_t count = packer->count;
    int64_t left = leaf_bytes(sizes, count), threshold = packer->page_size * FILL_PERCENT / 100;

    while (count > 2 * MIN_ELEMENTS && left >= packer->page_size) {
        int64_t bytes = leaf_bytes(sizes, MIN_ELEMENTS);
        size_t taken = MIN_ELEMENTS;

        while (taken < count - MIN_ELEMENTS - 1 && bytes + sizes[taken] <= threshold)
            bytes += sizes[taken++];
        allocate(packer, pages_for(packer, bytes));
        packer->full_leaves++;
        left -= bytes - DFG_PAGE_HEADER;
        sizes += taken;
        count -= taken;
    }
    memmove(packer->last_leaf, sizes, count * sizeof(*sizes));
    packer->count = count;
    packer->freed += packer->last_leaf_pages;
    packer->last_leaf_pages = pages_for(packer, left);
    allocate(packer, packer->last_leaf_pages);
}

/* The last branch of each level is rewritten, and new ones join it. */
static void write_branches(struct packer *packer)
{
    int64_t full = (packer->page_size * FILL_PERCENT / 100 - DFG_PAGE_HEADER) / BRANCH_ELEMENT;
    int64_t branches = 0, depth = 0;

    for (int64_t level = packer->full_leaves + 1; level > 1; depth++) {
        level = (level + full - 1) / full;
        branches += level;
    }
    for (int64_t i = packer->branches - packer->depth; i < branches; i++)
        allocate(packer, 1);
    packer->freed += packer->depth;
    packer->branches = branches;
    packer->depth = depth;
}

static void commit(struct packer *packer)
{
    int64_t root_pages = pages_for(packer, packer->root_bytes);

    allocate(packer, root_pages);
    packer->reusable += packer->freed + root_pages;
    packer->freed = packer->uncommitted = 0;
}

static void append(struct packer *packer, uint32_t size)
{
    if (packer->uncommitted == ELEMENTS_PER_COMMIT) {
        write_leaves(packer);
        write_branches(packer);
        commit(packer);
    }
    packer->uncommitted++;
    packer->last_leaf[packer->count++] = DFG_ELEMENT_HEADER + size;
}

static void close_bucket(struct packer *packer, const struct dfg_bucket *bucket)
{
    int64_t bytes = leaf_bytes(packer->last_leaf, packer->count);

    packer->root_bytes += DFG_ELEMENT_HEADER + (int64_t)bucket->name_length + BUCKET_HEADER;
    if (packer->full_leaves == 0 && bytes <= packer->page_size / 4) {
        packer->root_bytes += bytes;
    } else {
        write_leaves(packer);
        write_branches(packer);
    }
    packer->count = 0;
    packer->last_leaf_pages = packer->full_leaves = packer->branches = packer->depth = 0;
}

int64_t dfg_packed_size(const struct dfg_tree *tree, int64_t revision, dfg_survives *survives,
                        const void *context)
{
    size_t capacity = ELEMENTS_PER_COMMIT + (size_t)tree->page_size / DFG_ELEMENT_HEADER;
    struct packer packer = { .page_size = tree->page_size,
                             .pages = NEW_FILE_PAGES,
                             .root_bytes = DFG_PAGE_HEADER,
                             .last_leaf = calloc(capacity, sizeof(uint32_t)) };

    if (!packer.last_leaf)
        return -1;
    for (size_t b = 0; b < tree->bucket_count; b++) {
        const struct dfg_bucket *bucket = &tree->buckets[b];

        for (size_t leaf = bucket->first_leaf; leaf < bucket->end_leaf; leaf++) {
            const struct dfg_node *node = dfg_leaf(tree, leaf);
            size_t latest = node->last_revision == revision ? node->at_last_revision : 0;

            for (size_t i = 0; i < node->count; i++) {
                const struct dfg_item *item = dfg_item(tree, leaf, i);

                if (bucket->name != DFG_BUCKET_KEY ||
                    survives(context, item, i + latest >= node->count))
                    append(&packer, item->size);
            }
        }
        close_bucket(&packer, bucket);
    }
    commit(&packer);
    free(packer.last_leaf);
    return packer.pages * packer.page_size;
}
