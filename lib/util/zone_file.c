/* Parses a zone's TZif file, and looks up offsets in it. */
#include "util/zone.h"

#include <stdlib.h>
#include <string.h>

#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define MAX_COUNT 65536
#define MAX_RULE 128

struct dfg_zone {
    struct dfg_zone_rule rule; /* Holds after the last listed offset. */
    size_t count;
    struct dfg_zone_offset offsets[];
};

/* A file has a block with 4-byte times, then one with 8-byte times, and then the rule. */
struct block {
    size_t change_count, type_count;
    const unsigned char *times, *type_indexes, *types, *end;
};

static uint64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | *bytes++;
    return value;
}

static bool find_block(struct block *out, const unsigned char *start, const unsigned char *end,
                       size_t time_size)
{
    enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
    size_t counts[COUNTS];

    if (end - start < HEADER_SIZE || memcmp(start, "TZif", 4) != 0)
        return false;
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = big_endian(start + HEADER_SIZE - 4 * (COUNTS - i), 4);
        if (counts[i] > MAX_COUNT)
            return false;
    }

    size_t size = HEADER_SIZE + counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE +
                  counts[NAME_BYTES] + counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
    /* The zones under right/ count leap seconds, so their times are not Unix times. */
    if (counts[LEAPS] > 0 || counts[TYPES] == 0 || size > (size_t)(end - start))
        return false;
    out->change_count = counts[CHANGES];
    out->type_count = counts[TYPES];
    out->times = start + HEADER_SIZE;
    out->type_indexes = out->times + counts[CHANGES] * time_size;
    out->types = out->type_indexes + counts[CHANGES];
    out->end = start + size;
    return true;
}

/* The rule stands between two newlines. */
static bool read_rule(struct dfg_zone_rule *out, const unsigned char *start, size_t size)
{
    char text[MAX_RULE] = "";

    if (size < 2 || size > sizeof(text) || start[0] != '\n' || start[size - 1] != '\n')
        return false;
    memcpy(text, start + 1, size - 2);
    return dfg_zone_rule_parse(out, text);
}

static bool read_offsets(struct dfg_zone *zone, const struct block *block)
{
    for (size_t i = 0; i < block->change_count; i++) {
        size_t type = i == 0 ? 0 : block->type_indexes[i - 1];

        if (type >= block->type_count)
            return false;
        zone->offsets[zone->count++] = (struct dfg_zone_offset){
            .seconds = (int32_t)big_endian(block->types + type * TYPE_SIZE, 4),
            .until = (int64_t)big_endian(block->times + i * 8, 8),
        };
    }
    return true;
}

struct dfg_zone *dfg_zone_parse(const unsigned char *data, size_t size)
{
    const unsigned char *end = data + size;
    struct block block;

    if (!find_block(&block, data, end, 4) || !find_block(&block, block.end, end, 8))
        return NULL;

    struct dfg_zone *zone = calloc(1, sizeof(*zone) + block.change_count * sizeof(*zone->offsets));
    if (zone && read_offsets(zone, &block) &&
        read_rule(&zone->rule, block.end, (size_t)(end - block.end)))
        return zone;
    free(zone);
    return NULL;
}

struct dfg_zone_offset dfg_zone_offset_at(const struct dfg_zone *zone, int64_t time)
{
    if (!zone)
        return (struct dfg_zone_offset){ 0, INT64_MAX };
    for (size_t i = 0; i < zone->count; i++)
        if (time < zone->offsets[i].until)
            return zone->offsets[i];
    return dfg_zone_rule_offset_at(&zone->rule, time);
}
