/* Reads bbolt's file format from a stream, and walks its tree once all pages have gone by. */
#include "contents/pages.h"

#include "util/text.h"
#include "util/units.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC 0xED0CDAED
#define FORMAT 2
#define META_SIZE 80
#define META_CHECKSUM 72
#define MIN_PAGE 512
#define MAX_PAGE (256 * DFG_KIB)
#define MAX_PAGES ((1 << 29) - 1)
#define MAX_ELEMENT ((1 << 29) - 1)
#define MAX_DEPTH 32
#define BUCKET_HEADER 16
#define NO_FREELIST UINT64_MAX
/* bbolt splits a leaf that is larger than a page, unless it has at most four elements. */
#define MAX_SPILLING_ELEMENTS 4

/* A page is read once this much of what follows is there. etcd's default limit is 1.5 MiB. */
#define LOOKAHEAD (2 * DFG_MIB)
#define WINDOW (8 * DFG_MIB)
/* Imitations of pages may all claim the same bytes. Once elements add up to this many times the
 * file, only their heads are read, which keeps the time linear. */
#define MAX_OVERLAP 8
#define SHORT_HEAD (8 * DFG_KIB)

enum { BRANCH_FLAG = 1, LEAF_FLAG = 2, FREELIST_FLAG = 16, BUCKET_FLAG = 1 };
enum node_type { BRANCH, LEAF, FREELIST };

struct meta {
    bool big_endian;
    uint64_t page_size, root, freelist, pages, transaction;
};

/* An element, and where its summary goes. */
struct slot {
    uint64_t offset;
    uint32_t leaf, key_size;
    uint16_t index;
    bool bucket;
};

struct dfg_pages {
    dfg_describe *describe;
    void *context;
    struct meta meta; /* Zeroed until both meta pages are there. */

    uint8_t *window;
    size_t window_size, window_capacity;
    uint64_t window_offset;
    uint64_t next_page, bytes_described;

    struct slot *waiting; /* Elements that start in pages to come, as a heap by offset. */
    size_t waiting_count, waiting_capacity;
    uint32_t *cell_of_page; /* 0 for a page with no summary. */
    size_t page_capacity;
    size_t cell_count, cell_capacity, leaf_capacity;
    uint8_t *reached; /* A bit for each page. */
    struct dfg_tree tree;
};

void *dfg_grow(void *array, size_t *capacity, size_t needed, size_t member_size)
{
    if (array && needed <= *capacity)
        return array;

    size_t larger = needed + needed / 2 + 16;
    void *grown = reallocarray(array, larger, member_size);
    if (grown)
        *capacity = larger;
    return grown;
}

/* bbolt writes numbers as its machine holds them. */
static inline uint64_t number(const struct meta *meta, const uint8_t *at, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, at, size);
    return meta->big_endian ? be64toh(value) >> (64 - 8 * size) : le64toh(value);
}

static uint64_t fnv1a(const uint8_t *data, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool has_magic(struct meta *meta, const struct dfg_pages *pages, size_t offset)
{
    if (offset + META_SIZE > pages->window_size)
        return false;

    const uint8_t *magic = pages->window + offset + DFG_PAGE_HEADER;
    meta->big_endian = magic[1] == (MAGIC >> 16 & 0xff);
    return number(meta, magic, 4) == MAGIC;
}

static bool read_meta(struct meta *meta, const struct dfg_pages *pages, size_t offset)
{
    if (!has_magic(meta, pages, offset))
        return false;

    const uint8_t *page = pages->window + offset;
    uint64_t size = meta->page_size = number(meta, page + 24, 4);
    meta->root = number(meta, page + 32, 8);
    meta->freelist = number(meta, page + 48, 8);
    meta->pages = number(meta, page + 56, 8);
    meta->transaction = number(meta, page + 64, 8);
    return number(meta, page + 20, 4) == FORMAT &&
           number(meta, page + META_CHECKSUM, 8) ==
               fnv1a(page + DFG_PAGE_HEADER, META_CHECKSUM - DFG_PAGE_HEADER) &&
           size >= MIN_PAGE && size <= MAX_PAGE && (size & (size - 1)) == 0 &&
           (offset == 0 || offset == size) && meta->pages > 2 && meta->pages <= MAX_PAGES;
}

static enum defrag_code fail_without_meta(const struct dfg_pages *pages, struct defrag_error *err)
{
    static const struct {
        const char *start, *what;
    } known[] = {
        { "SQLite format 3", "an SQLite database, not etcd's" },
        { "\x1f\x8b", "compressed with gzip, so unpack it first" },
        { "PK\3\4", "a zip archive, so unpack it first" },
        { "\x28\xb5\x2f\xfd", "compressed with zstd, so unpack it first" },
    };
    struct meta meta;

    if (pages->window_size == 0)
        return dfg_fail(err, DEFRAG_EINVAL, "it is empty");
    if (has_magic(&meta, pages, 0))
        return dfg_fail(err, DEFRAG_EINVAL, "it is damaged: neither of its meta pages is valid");
    for (size_t i = 0; i < DFG_COUNT(known); i++)
        if (pages->window_size >= strlen(known[i].start) &&
            memcmp(pages->window, known[i].start, strlen(known[i].start)) == 0)
            return dfg_fail(err, DEFRAG_EINVAL, "it is %s", known[i].what);
    return dfg_fail(err, DEFRAG_EINVAL, "it is not an etcd database");
}

/* As bbolt does: the later of the two that are valid, since a crash may have torn one. */
static enum defrag_code choose_meta(struct dfg_pages *pages, struct defrag_error *err)
{
    struct meta first, second;
    bool has_first = read_meta(&first, pages, 0), has_second = false;

    if (has_first)
        has_second = read_meta(&second, pages, first.page_size);
    for (size_t size = MIN_PAGE; !has_first && !has_second && size <= MAX_PAGE; size *= 2)
        has_second = read_meta(&second, pages, size);
    if (!has_first && !has_second)
        return fail_without_meta(pages, err);
    pages->meta =
        !has_first || (has_second && second.transaction > first.transaction) ? second : first;
    return DEFRAG_OK;
}

int64_t dfg_pages_size(const struct dfg_pages *pages)
{
    return (int64_t)(pages->meta.pages * pages->meta.page_size);
}

static bool push_waiting(struct dfg_pages *pages, struct slot slot)
{
    struct slot *heap =
        dfg_grow(pages->waiting, &pages->waiting_capacity, pages->waiting_count + 1, sizeof(*heap));

    if (!heap)
        return false;
    pages->waiting = heap;

    size_t at = pages->waiting_count++;
    for (; at > 0 && heap[(at - 1) / 2].offset > slot.offset; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = slot;
    return true;
}

static struct slot pop_waiting(struct dfg_pages *pages)
{
    struct slot *heap = pages->waiting;
    size_t count = --pages->waiting_count, at = 0;
    struct slot first = heap[0], last = heap[count];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].offset < heap[child].offset;
        if (heap[child].offset >= last.offset)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

/* Returns the node's cell, which zeroed items follow, or 0 when out of memory. */
static uint32_t add_node(struct dfg_pages *pages, enum node_type type, uint64_t span, size_t count)
{
    size_t cell = pages->cell_count, end = cell + 1 + count;
    union dfg_cell *cells =
        end > UINT32_MAX ? NULL
                         : dfg_grow(pages->tree.cells, &pages->cell_capacity, end, sizeof(*cells));

    if (!cells)
        return 0;
    memset(cells + cell, 0, (1 + count) * sizeof(*cells));
    cells[cell].node = (struct dfg_node){ .pages = span, .type = type, .count = (uint16_t)count };
    pages->tree.cells = cells;
    pages->cell_count = end;
    return (uint32_t)cell;
}

static const uint8_t *in_window(const struct dfg_pages *pages, uint64_t offset)
{
    return pages->window + (offset - pages->window_offset);
}

/* The size of a leaf whose table lies within `room` and whose elements follow it with no gap, as
 * bbolt writes them. Otherwise 0. */
static uint64_t leaf_size(const struct meta *meta, const uint8_t *page, size_t room)
{
    size_t table_end = DFG_PAGE_HEADER + DFG_ELEMENT_HEADER * number(meta, page + 10, 2);
    uint64_t end = table_end;

    if (number(meta, page + 8, 2) != LEAF_FLAG || table_end > room)
        return 0;
    for (size_t at = DFG_PAGE_HEADER; at < table_end; at += DFG_ELEMENT_HEADER) {
        uint64_t key_size = number(meta, page + at + 8, 4);
        uint64_t size = key_size + number(meta, page + at + 12, 4);

        if (at + number(meta, page + at + 4, 4) != end || key_size == 0 || size > MAX_ELEMENT)
            return 0;
        end += size;
    }
    return end;
}

/* Notes the size of a leaf's element, and returns where the element is. */
static struct slot open_slot(struct dfg_pages *pages, uint32_t leaf, uint64_t page, size_t index)
{
    const struct meta *meta = &pages->meta;
    uint64_t offset = page + DFG_PAGE_HEADER + DFG_ELEMENT_HEADER * index;
    const uint8_t *header = in_window(pages, offset);
    struct slot slot = {
        .offset = offset + number(meta, header + 4, 4),
        .leaf = leaf,
        .key_size = (uint32_t)number(meta, header + 8, 4),
        .index = (uint16_t)index,
        .bucket = number(meta, header, 4) & BUCKET_FLAG,
    };

    pages->tree.cells[leaf + 1 + index].item.size = slot.key_size + number(meta, header + 12, 4);
    return slot;
}

static struct dfg_item *item_of(const struct dfg_pages *pages, const struct slot *slot)
{
    return &pages->tree.cells[slot->leaf + 1 + slot->index].item;
}

static bool read_element(struct dfg_pages *pages, const struct slot *slot)
{
    struct dfg_item *item = item_of(pages, slot);
    size_t head = item->size < LOOKAHEAD ? item->size : LOOKAHEAD;

    if (head > SHORT_HEAD && pages->bytes_described > MAX_OVERLAP * (slot->offset + LOOKAHEAD))
        head = SHORT_HEAD;
    else
        pages->bytes_described += head;
    if (slot->key_size > head)
        return true;

    const uint8_t *key = in_window(pages, slot->offset);
    struct dfg_element element = {
        .key = { key, slot->key_size },
        .value = { key + slot->key_size, head - slot->key_size },
        .value_size = item->size - slot->key_size,
    };
    return pages->describe(pages->context, item, &pages->tree.cells[slot->leaf].node, &element);
}

static enum dfg_bucket_name bucket_name(const uint8_t *name, size_t size)
{
    static const char *const names[] = {
        [DFG_BUCKET_ALARM] = "alarm",     [DFG_BUCKET_KEY] = "key",   [DFG_BUCKET_LEASE] = "lease",
        [DFG_BUCKET_MEMBERS] = "members", [DFG_BUCKET_META] = "meta",
    };

    for (enum dfg_bucket_name each = DFG_BUCKET_OTHER + 1; each < DFG_COUNT(names); each++)
        if (size == strlen(names[each]) && memcmp(name, names[each], size) == 0)
            return each;
    return DFG_BUCKET_OTHER;
}

/* A bucket of up to a quarter of a page has no root page. Its leaf follows its header. */
static bool read_bucket(struct dfg_pages *pages, const struct slot *slot)
{
    const struct meta *meta = &pages->meta;
    size_t size = item_of(pages, slot)->size, start = slot->key_size + BUCKET_HEADER;
    const uint8_t *name = in_window(pages, slot->offset);

    if (size < start || size > meta->page_size / 2)
        return true;

    struct dfg_item bucket = { .id = number(meta, name + slot->key_size, 8),
                               .size = slot->key_size,
                               .kind = DFG_ITEM_BUCKET,
                               .group = bucket_name(name, slot->key_size) };
    if (bucket.id == 0) {
        if (size < start + DFG_PAGE_HEADER ||
            leaf_size(meta, name + start, size - start) != size - start)
            return true;

        size_t count = number(meta, name + start + 10, 2);
        uint32_t leaf = add_node(pages, LEAF, 0, count);
        for (size_t i = 0; leaf && i < count; i++) {
            struct slot inner = open_slot(pages, leaf, slot->offset + start, i);
            if (!read_element(pages, &inner))
                return false;
        }
        if (!leaf)
            return false;
        bucket.id = leaf;
        bucket.kind = DFG_ITEM_INLINE_BUCKET;
    }
    *item_of(pages, slot) = bucket;
    return true;
}

static bool read_slot(struct dfg_pages *pages, const struct slot *slot)
{
    return slot->bucket ? read_bucket(pages, slot) : read_element(pages, slot);
}

static bool read_leaf(struct dfg_pages *pages, uint64_t id, uint64_t span, size_t count)
{
    uint64_t page_size = pages->meta.page_size, offset = id * page_size;
    uint64_t size = leaf_size(&pages->meta, in_window(pages, offset), page_size);

    if (size == 0 || size > span * page_size || size < (span - 1) * page_size ||
        (size > page_size && count > MAX_SPILLING_ELEMENTS))
        return true;

    uint32_t leaf = pages->cell_of_page[id] = add_node(pages, LEAF, span, count);
    for (size_t i = 0; leaf && i < count; i++) {
        struct slot slot = open_slot(pages, leaf, offset, i);
        bool here = slot.offset < offset + page_size;

        if (!(here ? read_slot(pages, &slot) : push_waiting(pages, slot)))
            return false;
    }
    return leaf != 0;
}

static bool read_branch(struct dfg_pages *pages, uint64_t id, uint64_t span, size_t count)
{
    const struct meta *meta = &pages->meta;
    const uint8_t *table = in_window(pages, id * meta->page_size) + DFG_PAGE_HEADER;

    if (count == 0 || DFG_PAGE_HEADER + count * DFG_ELEMENT_HEADER > meta->page_size)
        return true;

    uint32_t branch = pages->cell_of_page[id] = add_node(pages, BRANCH, span, count);
    for (size_t i = 0; branch && i < count; i++)
        pages->tree.cells[branch + 1 + i].item.id =
            number(meta, table + i * DFG_ELEMENT_HEADER + 8, 8);
    return branch != 0;
}

/* Returns false when out of memory. A page that makes no sense just gets no summary. */
static bool read_page(struct dfg_pages *pages, uint64_t id)
{
    const struct meta *meta = &pages->meta;
    const uint8_t *page = in_window(pages, id * meta->page_size);
    uint32_t *index = dfg_grow(pages->cell_of_page, &pages->page_capacity, id + 1, sizeof(*index));

    if (!index)
        return false;
    pages->cell_of_page = index;
    index[id] = 0;
    while (pages->waiting_count > 0 && pages->waiting[0].offset < (id + 1) * meta->page_size) {
        struct slot slot = pop_waiting(pages);
        if (!read_slot(pages, &slot))
            return false;
    }

    uint64_t flags = number(meta, page + 8, 2), span = number(meta, page + 12, 4) + 1;
    size_t count = number(meta, page + 10, 2);
    if (id < 2 || number(meta, page, 8) != id || span > meta->pages - id)
        return true;
    if (flags == FREELIST_FLAG)
        return (index[id] = add_node(pages, FREELIST, span, 0)) != 0;
    return flags == BRANCH_FLAG ? read_branch(pages, id, span, count)
                                : read_leaf(pages, id, span, count);
}

static uint64_t bytes_fed(const struct dfg_pages *pages)
{
    return pages->window_offset + pages->window_size;
}

static bool has_all_pages(const struct dfg_pages *pages)
{
    return pages->meta.pages > 0 && bytes_fed(pages) >= (uint64_t)dfg_pages_size(pages);
}

/* Reads the pages that are ready, and drops them once the window is full. */
static enum defrag_code read_window(struct dfg_pages *pages, struct defrag_error *err)
{
    uint64_t page_size = pages->meta.page_size;

    while (pages->next_page < pages->meta.pages &&
           (has_all_pages(pages) ||
            (pages->next_page + 1) * page_size + LOOKAHEAD <= bytes_fed(pages)))
        if (!read_page(pages, pages->next_page++))
            return dfg_fail_memory(err);
    if (pages->window_size == WINDOW) {
        size_t done = pages->next_page * page_size - pages->window_offset;

        memmove(pages->window, pages->window + done, WINDOW - done);
        pages->window_offset += done;
        pages->window_size -= done;
    }
    return DEFRAG_OK;
}

enum defrag_code dfg_pages_feed(struct dfg_pages *pages, const uint8_t *data, size_t size,
                                struct defrag_error *err)
{
    while (size > 0 && !has_all_pages(pages)) {
        size_t room = WINDOW - pages->window_size, part = size < room ? size : room;
        uint8_t *window =
            dfg_grow(pages->window, &pages->window_capacity, pages->window_size + part, 1);

        if (!window)
            return dfg_fail_memory(err);
        pages->window = window;
        memcpy(window + pages->window_size, data, part);
        pages->window_size += part;
        data += part;
        size -= part;
        if (pages->window_size < MAX_PAGE + META_SIZE && pages->meta.pages == 0)
            continue;
        if ((pages->meta.pages == 0 && choose_meta(pages, err) != DEFRAG_OK) ||
            read_window(pages, err) != DEFRAG_OK)
            return err->code;
    }
    return DEFRAG_OK;
}

static enum defrag_code fail_at_page(uint64_t id, const char *what, struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_EINVAL, "it is damaged: page %" PRIu64 " %s", id, what);
}

/* Marks a page and its overflow as used. */
static enum defrag_code reach(uint32_t *cell, struct dfg_pages *pages, uint64_t id,
                              struct defrag_error *err)
{
    *cell = id < pages->meta.pages ? pages->cell_of_page[id] : 0;
    if (*cell == 0)
        return fail_at_page(id, "is referred to, but is not valid", err);

    uint64_t span = pages->tree.cells[*cell].node.pages;
    for (uint64_t page = id; page < id + span; page++) {
        if (pages->reached[page / 8] & 1 << page % 8)
            return fail_at_page(page, "is used twice", err);
        pages->reached[page / 8] |= 1 << page % 8;
    }
    pages->tree.used_pages += (int64_t)span;
    return DEFRAG_OK;
}

static enum defrag_code list_leaf(struct dfg_pages *pages, uint32_t cell, struct defrag_error *err)
{
    struct dfg_tree *tree = &pages->tree;
    uint32_t *leaves =
        dfg_grow(tree->leaves, &pages->leaf_capacity, tree->leaf_count + 1, sizeof(*leaves));

    if (!leaves)
        return dfg_fail_memory(err);
    tree->leaves = leaves;
    leaves[tree->leaf_count++] = cell;
    return DEFRAG_OK;
}

static enum defrag_code list_leaves(struct dfg_pages *pages, uint64_t id, int depth,
                                    struct defrag_error *err)
{
    uint32_t cell;

    if (reach(&cell, pages, id, err) != DEFRAG_OK)
        return err->code;

    const union dfg_cell *cells = &pages->tree.cells[cell];
    if (cells->node.type == LEAF)
        return list_leaf(pages, cell, err);
    if (cells->node.type != BRANCH || depth == MAX_DEPTH)
        return fail_at_page(id, "is out of place", err);
    for (size_t i = 1; i <= cells->node.count; i++)
        if (list_leaves(pages, cells[i].item.id, depth + 1, err) != DEFRAG_OK)
            return err->code;
    return DEFRAG_OK;
}

static enum defrag_code list_bucket(struct dfg_pages *pages, const struct dfg_item *item,
                                    struct defrag_error *err)
{
    struct dfg_tree *tree = &pages->tree;
    size_t first = tree->leaf_count;

    if (item->kind != DFG_ITEM_BUCKET && item->kind != DFG_ITEM_INLINE_BUCKET)
        return dfg_fail(err, DEFRAG_EINVAL, "it is damaged: its list of buckets is not valid");
    if (tree->bucket_count == DFG_MAX_BUCKETS)
        return dfg_fail(err, DEFRAG_EINVAL, "it has over %d buckets, so it is not etcd's",
                        DFG_MAX_BUCKETS);
    if ((item->kind == DFG_ITEM_BUCKET ? list_leaves(pages, item->id, 0, err)
                                       : list_leaf(pages, (uint32_t)item->id, err)) != DEFRAG_OK)
        return err->code;
    tree->buckets[tree->bucket_count++] =
        (struct dfg_bucket){ item->group, item->size, first, tree->leaf_count };
    return DEFRAG_OK;
}

static enum defrag_code walk(struct dfg_pages *pages, struct defrag_error *err)
{
    struct dfg_tree *tree = &pages->tree;
    uint32_t freelist;

    tree->page_size = (int64_t)pages->meta.page_size;
    tree->pages = (int64_t)pages->meta.pages;
    tree->used_pages = 2;
    if (!(pages->reached = calloc(pages->meta.pages / 8 + 1, 1)))
        return dfg_fail_memory(err);
    if ((pages->meta.freelist != NO_FREELIST &&
         reach(&freelist, pages, pages->meta.freelist, err) != DEFRAG_OK) ||
        list_leaves(pages, pages->meta.root, 0, err) != DEFRAG_OK)
        return err->code;
    for (size_t leaf = 0, end = tree->leaf_count; leaf < end; leaf++)
        for (size_t i = 0; i < dfg_leaf(tree, leaf)->count; i++)
            if (list_bucket(pages, dfg_item(tree, leaf, i), err) != DEFRAG_OK)
                return err->code;
    return DEFRAG_OK;
}

enum defrag_code dfg_pages_finish(const struct dfg_tree **out, struct dfg_pages *pages,
                                  struct defrag_error *err)
{
    *out = &pages->tree;
    if (pages->meta.pages == 0 && choose_meta(pages, err) != DEFRAG_OK)
        return err->code;
    if (!has_all_pages(pages))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "it is cut short, after %" PRIu64 " of %" PRId64 " bytes", bytes_fed(pages),
                        dfg_pages_size(pages));
    if (read_window(pages, err) != DEFRAG_OK)
        return err->code;
    free(pages->window);
    pages->window = NULL;

    enum defrag_code code = walk(pages, err);
    free(pages->cell_of_page);
    pages->cell_of_page = NULL;
    return code;
}

struct dfg_pages *dfg_pages_new(dfg_describe *describe, void *context)
{
    struct dfg_pages *pages = malloc(sizeof(*pages));

    if (pages)
        *pages = (struct dfg_pages){ .describe = describe, .context = context, .cell_count = 1 };
    return pages;
}

void dfg_pages_free(struct dfg_pages *pages)
{
    if (!pages)
        return;
    free(pages->window);
    free(pages->waiting);
    free(pages->cell_of_page);
    free(pages->reached);
    free(pages->tree.cells);
    free(pages->tree.leaves);
    free(pages);
}
