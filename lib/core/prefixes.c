/* Sums up keys and bytes by prefix. */
#include "core/prefixes.h"

#include "util/text.h"

#include <ctype.h>
#include <string.h>

static void rank(struct dfg_prefix_tally *tally, struct dfg_open_prefix *closed)
{
    size_t at = tally->count;

    for (; at > 0 && tally->top[at - 1].bytes < closed->bytes; at--)
        if (at < DFG_TOP_PREFIXES)
            tally->top[at] = tally->top[at - 1];
    if (at == DFG_TOP_PREFIXES)
        return;
    tally->count += tally->count < DFG_TOP_PREFIXES;
    for (size_t i = 0; i < closed->length; i++)
        if (!closed->key[i])
            closed->key[i] = '?';
    dfg_format(tally->top[at].prefix, sizeof(tally->top[at].prefix), "%s%.*s",
               tally->under ? tally->under : "", (int)closed->length, closed->key);
    tally->top[at].keys = closed->keys;
    tally->top[at].bytes = closed->bytes;
}

static void close_innermost(struct dfg_prefix_tally *tally)
{
    struct dfg_open_prefix *closed = &tally->open[--tally->depth];

    /* A prefix with nothing but one child would only repeat that child's row. */
    if (closed->largest_child < closed->bytes)
        rank(tally, closed);
    if (tally->depth > 0 && closed->bytes > closed[-1].largest_child)
        closed[-1].largest_child = closed->bytes;
}

static void open_prefix(struct dfg_prefix_tally *tally, const char *key, size_t length)
{
    struct dfg_open_prefix *opened = &tally->open[tally->depth++];

    *opened = (struct dfg_open_prefix){ .length = length };
    memcpy(opened->key, key, length);
}

/* For a key that is no path: its stem, as "job-" of "job-17" or "job" of "job17". */
static size_t stem_length(const char *key, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        if (isdigit((unsigned char)key[i]))
            return i;
        if (key[i] == '-' || key[i] == '_' || key[i] == '.')
            return i + 1;
    }
    return length;
}

static bool is_inside(const struct dfg_open_prefix *prefix, const char *key, size_t length)
{
    return prefix->length <= length && memcmp(prefix->key, key, prefix->length) == 0;
}

void dfg_prefixes_add(struct dfg_prefix_tally *tally, const char *key, size_t length, int64_t bytes)
{
    size_t common = tally->under ? strlen(tally->under) : 0;

    if (length <= common)
        return;
    key += common;
    length -= common;
    if (length > sizeof(tally->open[0].key))
        length = sizeof(tally->open[0].key);
    while (tally->depth > 0 && !is_inside(&tally->open[tally->depth - 1], key, length))
        close_innermost(tally);

    size_t from = tally->depth > 0 ? tally->open[tally->depth - 1].length : 1;
    for (size_t i = from; i < length && tally->depth < DFG_PREFIX_DEPTH; i++)
        if (key[i] == '/' || key[i] == ':')
            open_prefix(tally, key, i + 1);
    if (tally->depth == 0)
        open_prefix(tally, key, stem_length(key, length));
    for (size_t i = 0; i < tally->depth; i++) {
        tally->open[i].keys++;
        tally->open[i].bytes += bytes;
    }
}

void dfg_prefixes_finish(struct dfg_prefix_tally *tally)
{
    while (tally->depth > 0)
        close_innermost(tally);
}
