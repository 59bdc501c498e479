/* The size of the file that a defragmentation would write. */
#ifndef DFG_CONTENTS_PACKING_H
#define DFG_CONTENTS_PACKING_H

#include "contents/pages.h"

/* Whether an item of the bucket `key` is still there by then. */
typedef bool dfg_survives(const void *context, const struct dfg_item *item,
                          bool at_latest_revision);

/* `revision` is the store's latest. Returns -1 when out of memory. */
int64_t dfg_packed_size(const struct dfg_tree *tree, int64_t revision, dfg_survives *survives,
                        const void *context);

#endif
