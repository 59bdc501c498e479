/* Interns the prefixes, writers and groups of entries, and keeps the keys with high versions. */
#include "contents/tally.h"

#include "util/text.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define PREFIX_LENGTH 256
#define PREFIX_DEPTH 16
#define PART_LENGTH 128
#define PART_DEPTH 3
#define WORD_LENGTH 128

/* Any prefix is admitted at first, and then those with few siblings. After that an entry has its
 * prefixes admitted by a chance in proportion to its size, so a large prefix is found however late
 * it comes, and lacks about 1/SAMPLES of the file. */
#define FREELY_ADMITTED 32768
#define FEW_SIBLINGS 256
#define ADMITTED_WITH_FEW_SIBLINGS 49152
#define SAMPLES 4096
#define MAX_PREFIXES 81920

#define MAX_WORDS UINT16_MAX
#define MAX_WORDS_FOR_WRITERS 16384
#define MAX_GROUPS (1 << DFG_GROUP_BITS)
#define MAX_GROUPS_WITH_WRITERS (MAX_GROUPS / 2)
#define MAX_CANDIDATES 16384
#define MIXED_BITS (1 << 20)

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void sip_round(uint64_t v[4])
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

/* SipHash-1-3 with a random seed, as keys are told apart by this alone and users choose them.
 * Among 10 million keys, two collide once in 100,000 passes. OpenSSL takes far longer to set up. */
uint64_t dfg_tally_hash(const struct dfg_tally *tally, struct dfg_bytes bytes)
{
    uint64_t v[4] = { tally->seed[0] ^ 0x736f6d6570736575, tally->seed[1] ^ 0x646f72616e646f6d,
                      tally->seed[0] ^ 0x6c7967656e657261, tally->seed[1] ^ 0x7465646279746573 };
    uint64_t word, last = (uint64_t)bytes.size << 56;
    size_t at = 0;

    for (; at + sizeof(word) <= bytes.size; at += sizeof(word)) {
        memcpy(&word, bytes.data + at, sizeof(word));
        sip_absorb(v, le64toh(word));
    }
    for (int shift = 0; at < bytes.size; at++, shift += 8)
        last |= (uint64_t)bytes.data[at] << shift;
    sip_absorb(v, last);
    v[2] ^= 0xff;
    for (int i = 0; i < 3; i++)
        sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static struct dfg_map_slot *map_slot(const struct dfg_map *map, uint64_t hash)
{
    size_t mask = map->capacity - 1, at = hash & mask;

    while (map->slots[at].number && map->slots[at].hash != hash)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static uint32_t map_get(const struct dfg_map *map, uint64_t hash)
{
    return map->capacity ? map_slot(map, hash)->number : 0;
}

static bool map_add(struct dfg_map *map, uint64_t hash, size_t number)
{
    if (map->count >= map->capacity / 4 * 3) {
        struct dfg_map larger = { .count = map->count,
                                  .capacity = map->capacity ? 2 * map->capacity : 64 };

        if (!(larger.slots = calloc(larger.capacity, sizeof(*larger.slots))))
            return false;
        for (size_t i = 0; i < map->capacity; i++)
            if (map->slots[i].number)
                *map_slot(&larger, map->slots[i].hash) = map->slots[i];
        free(map->slots);
        *map = larger;
    }
    *map_slot(map, hash) = (struct dfg_map_slot){ hash, (uint32_t)number };
    map->count++;
    return true;
}

/* Returns the number that means none, so that the entry's other lookups can go on. */
static uint32_t run_out(struct dfg_tally *tally)
{
    tally->out_of_memory = true;
    return 0;
}

struct dfg_bytes dfg_name_text(const struct dfg_tally *tally, const struct dfg_name *name)
{
    return (struct dfg_bytes){ tally->text + name->text, name->length };
}

uint32_t dfg_name_find(const struct dfg_tally *tally, const struct dfg_names *names,
                       struct dfg_bytes text)
{
    return map_get(&names->map, dfg_tally_hash(tally, text));
}

static uint32_t add_name(struct dfg_tally *tally, struct dfg_names *names, struct dfg_bytes text,
                         uint32_t parent)
{
    struct dfg_name *all = dfg_grow(names->all, &names->capacity, names->count + 1, sizeof(*all));
    if (!all)
        return run_out(tally);
    names->all = all;

    uint8_t *store = dfg_grow(tally->text, &tally->text_capacity, tally->text_size + text.size, 1);
    if (!store)
        return run_out(tally);
    tally->text = store;

    all[names->count] = (struct dfg_name){ .text = (uint32_t)tally->text_size,
                                           .length = (uint32_t)text.size,
                                           .parent = parent };
    if (names->count > 0) {
        if (!map_add(&names->map, dfg_tally_hash(tally, text), names->count))
            return run_out(tally);
        memcpy(store + tally->text_size, text.data, text.size);
        tally->text_size += text.size;
        all[names->count].depth = all[parent].depth + 1;
        all[parent].children++;
    }
    return (uint32_t)names->count++;
}

static uint16_t word_of(struct dfg_tally *tally, struct dfg_bytes text, size_t max_words)
{
    if (text.size == 0)
        return 0;
    if (text.size > WORD_LENGTH)
        text.size = WORD_LENGTH;

    uint32_t word = dfg_name_find(tally, &tally->words, text);
    if (!word && tally->words.count < max_words)
        word = add_name(tally, &tally->words, text, 0);
    return (uint16_t)word;
}

/* For a key that is no path: its stem, as "job-" of "job-17" or "job" of "job17". */
static size_t stem_length(const uint8_t *key, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        if (isdigit(key[i]))
            return i;
        if (key[i] == '-' || key[i] == '_' || key[i] == '.')
            return i + 1;
    }
    return length;
}

/* Finds where the prefixes end that are longer than `from`, and returns how many there are. */
static size_t split_key(size_t *ends, size_t max_depth, const uint8_t *key, size_t from, size_t to)
{
    size_t depth = 0;

    for (size_t i = from + 1; i < to && depth < max_depth; i++)
        if (key[i] == '/' || key[i] == ':')
            ends[depth++] = i + 1;
    if (depth == 0 && to > from)
        ends[depth++] = from + stem_length(key + from, to - from);
    return depth;
}

static bool admits(const struct dfg_names *names, uint32_t parent, bool sampled)
{
    const struct dfg_name *above = &names->all[parent];
    bool few = above->children < FEW_SIBLINGS &&
               (parent == 0 || names->all[above->parent].children < FEW_SIBLINGS);

    if (sampled)
        return names->count < MAX_PREFIXES;
    return names->count < (few ? ADMITTED_WITH_FEW_SIBLINGS : FREELY_ADMITTED);
}

static uint32_t longest_prefix(struct dfg_tally *tally, struct dfg_names *names,
                               struct dfg_bytes key, bool sampled)
{
    bool part = names == &tally->parts;
    size_t from = part ? tally->under.size : 0, to = from + (part ? PART_LENGTH : PREFIX_LENGTH);
    size_t ends[PREFIX_DEPTH];
    size_t depth = split_key(ends, part ? PART_DEPTH : PREFIX_DEPTH, key.data, from,
                             to < key.size ? to : key.size);
    size_t known = depth;
    uint32_t prefix = 0;

    for (; known > 0; known--)
        if ((prefix = dfg_name_find(tally, names, (struct dfg_bytes){ key.data, ends[known - 1] })))
            break;
    for (; known < depth && admits(names, prefix, sampled); known++)
        prefix = add_name(tally, names, (struct dfg_bytes){ key.data, ends[known] }, prefix);
    /* The rows go no deeper. */
    if (known < depth && known < PART_DEPTH && part == (tally->under.data != NULL))
        tally->crowded = true;
    return prefix;
}

static uint32_t add_group(struct dfg_tally *tally, const struct dfg_traits *traits, uint64_t hash)
{
    struct dfg_group *groups =
        dfg_grow(tally->groups, &tally->group_capacity, tally->group_count + 1, sizeof(*groups));

    if (groups)
        tally->groups = groups;
    if (!groups || !map_add(&tally->group_map, hash, tally->group_count + 1))
        return run_out(tally);
    groups[tally->group_count] = (struct dfg_group){ .traits = *traits };
    return (uint32_t)tally->group_count++;
}

/* With too many groups it gives up the writer, then the prefixes, and then all else. */
static uint32_t group_of(struct dfg_tally *tally, struct dfg_traits traits, bool sampled)
{
    _Static_assert(sizeof(traits) == 16, "padding would be hashed");

    for (;;) {
        struct dfg_bytes bytes = { (const uint8_t *)&traits, sizeof(traits) };
        uint64_t hash = dfg_tally_hash(tally, bytes);
        uint32_t found = map_get(&tally->group_map, hash);
        bool placed = traits.prefix > 0 || traits.part > 1;
        size_t limit = MAX_GROUPS;

        if (found)
            return found - 1;
        if (traits.writer && !sampled)
            limit = MAX_GROUPS_WITH_WRITERS;
        else if (traits.writer || placed)
            limit = MAX_GROUPS - MAX_GROUPS / 16;
        if (tally->group_count < limit)
            return add_group(tally, &traits, hash);
        tally->crowded |= !traits.writer;
        if (traits.writer) {
            traits.writer = 0;
        } else if (placed) {
            traits.prefix = 0;
            traits.part = traits.part > 0;
        } else {
            traits = (struct dfg_traits){ .part = traits.part };
        }
    }
}

bool dfg_bytes_to_text(char *out, size_t size, struct dfg_bytes bytes)
{
    char copy[sizeof(((struct dfg_prefix_row *)0)->prefix)];
    size_t length = bytes.size < sizeof(copy) ? bytes.size : sizeof(copy) - 1;

    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(bytes.data[i] ? bytes.data[i] : '?');
    copy[length] = '\0';
    dfg_format(out, size, "%s", copy);
    return dfg_bytes_are(bytes, out);
}

int dfg_compare_candidates(const void *one, const void *other)
{
    const struct dfg_candidate *a = one, *b = other;

    if (a->version != b->version)
        return a->version > b->version ? -1 : 1;
    return strcmp(a->key, b->key);
}

static void drop_lower_candidates(struct dfg_tally *tally)
{
    struct dfg_map *map = &tally->candidate_map;

    qsort(tally->candidates, tally->candidate_count, sizeof(*tally->candidates),
          dfg_compare_candidates);
    tally->candidate_count /= 2;
    tally->version_floor = tally->candidates[tally->candidate_count].version;
    memset(map->slots, 0, map->capacity * sizeof(*map->slots));
    map->count = tally->candidate_count;
    for (uint32_t i = 0; i < tally->candidate_count; i++)
        *map_slot(map, tally->candidates[i].hash) =
            (struct dfg_map_slot){ tally->candidates[i].hash, i + 1 };
}

static uint32_t add_candidate(struct dfg_tally *tally, uint64_t hash, struct dfg_bytes key)
{
    if (tally->candidate_count == MAX_CANDIDATES)
        drop_lower_candidates(tally);

    size_t number = tally->candidate_count + 1;
    struct dfg_candidate *all =
        dfg_grow(tally->candidates, &tally->candidate_capacity, number, sizeof(*all));
    if (all)
        tally->candidates = all;
    if (!all || !map_add(&tally->candidate_map, hash, number))
        return run_out(tally);

    struct dfg_candidate *added = &all[tally->candidate_count++];
    *added = (struct dfg_candidate){ .hash = hash, .cut = key.size >= sizeof(added->key) };
    for (size_t i = 0; i < key.size && i < sizeof(added->key) - 1; i++)
        added->key[i] = (char)(key.data[i] ? key.data[i] : '?');
    return (uint32_t)number;
}

static void note_version(struct dfg_tally *tally, uint64_t hash, const struct dfg_entry *entry)
{
    uint32_t number = map_get(&tally->candidate_map, hash);

    if (!number && !(number = add_candidate(tally, hash, entry->key)))
        return;

    struct dfg_candidate *candidate = &tally->candidates[number - 1];
    if (entry->revision > candidate->revision) {
        candidate->revision = entry->revision;
        candidate->version = entry->version;
        candidate->bytes = (int64_t)(entry->key.size + entry->value_size);
    }
}

static uint32_t stamp_of(int64_t version)
{
    return version > 1 ? 1 + (uint32_t)(version % ((1 << DFG_STAMP_BITS) - 1)) : 0;
}

static size_t mixed_bit(const struct dfg_tally *tally, struct dfg_bytes prefix)
{
    return dfg_tally_hash(tally, prefix) % MIXED_BITS;
}

bool dfg_tally_may_be_mixed(const struct dfg_tally *tally, struct dfg_bytes event_prefix)
{
    size_t bit = mixed_bit(tally, event_prefix);

    return tally->mixed[bit / 8] & 1 << bit % 8;
}

/* Marks each folder of Events that the key lies in, but for an Event's own. */
static void note_mixed(struct dfg_tally *tally, struct dfg_bytes key, size_t own_length)
{
    size_t folder = strlen(DFG_EVENTS_FOLDER),
           size = key.size < WORD_LENGTH ? key.size : WORD_LENGTH;

    for (size_t end = folder; end <= size; end++) {
        if (key.data[end - 1] != '/' || end == own_length ||
            memcmp(key.data + end - folder, DFG_EVENTS_FOLDER, folder) != 0)
            continue;

        size_t bit = mixed_bit(tally, (struct dfg_bytes){ key.data, end });
        tally->mixed[bit / 8] |= 1 << bit % 8;
    }
}

static void describe_value(struct dfg_traits *traits, struct dfg_tally *tally,
                           const struct dfg_entry *entry)
{
    struct dfg_stored_object object = dfg_stored_object_of(entry);

    traits->kind = object.kubernetes ? DFG_GROUP_OBJECTS : DFG_GROUP_PLAIN;
    traits->resource_length = object.resource_length <= PREFIX_LENGTH ? object.resource_length : 0;
    traits->writer = word_of(tally, object.writer, MAX_WORDS_FOR_WRITERS);
    if (object.event_prefix.size < WORD_LENGTH) {
        traits->event_namespace = word_of(tally, object.event_namespace, MAX_WORDS);
        if (traits->event_namespace)
            traits->event_prefix = word_of(tally, object.event_prefix, MAX_WORDS);
    }
    note_mixed(tally, entry->key, object.event_prefix.size);
}

/* The sequence is fixed, so that one file always gives one answer. */
static bool is_sampled(struct dfg_tally *tally, uint64_t size, int64_t file_size)
{
    tally->random = tally->random * UINT64_C(6364136223846793005) + 1;
    return (tally->random >> 48) * ((uint64_t)file_size / SAMPLES) >> 16 < size;
}

bool dfg_tally_add(struct dfg_tally *tally, struct dfg_item *item, const struct dfg_entry *entry,
                   int64_t file_size)
{
    struct dfg_bytes key = entry->key, under = tally->under;
    bool sampled = is_sampled(tally, item->size, file_size);
    struct dfg_traits traits = { .prefix = longest_prefix(tally, &tally->prefixes, key, sampled),
                                 .kind = DFG_GROUP_DELETIONS };

    if (under.data && key.size >= under.size && memcmp(key.data, under.data, under.size) == 0)
        traits.part = 1 + longest_prefix(tally, &tally->parts, key, sampled);
    item->id = dfg_tally_hash(tally, key);
    if (item->kind == DFG_ITEM_PUT) {
        describe_value(&traits, tally, entry);
        item->stamp = stamp_of(entry->version);
        if (entry->version > tally->version_floor && (traits.part || !under.data))
            note_version(tally, item->id, entry);
    }
    item->group = group_of(tally, traits, sampled);
    return !tally->out_of_memory;
}

void dfg_tally_count(struct dfg_tally *tally, const struct dfg_item *item, int64_t bytes)
{
    struct dfg_amount *amount = &tally->groups[item->group].amount;

    if (item->superseded || item->kind == DFG_ITEM_DELETION) {
        amount->history_bytes += bytes;
        return;
    }
    amount->keys++;
    amount->bytes += bytes;

    /* A candidate may stem from a stale page, or from before its key was deleted and made anew. */
    uint32_t number = item->stamp ? map_get(&tally->candidate_map, item->id) : 0;
    if (number) {
        struct dfg_candidate *candidate = &tally->candidates[number - 1];

        candidate->live = stamp_of(candidate->version) == item->stamp && candidate->bytes == bytes;
    }
}

bool dfg_tally_init(struct dfg_tally *tally, const char *under)
{
    static const struct dfg_bytes empty = { (const uint8_t *)"", 0 };

    *tally = (struct dfg_tally){ .under = { (const uint8_t *)under, under ? strlen(under) : 0 },
                                 .version_floor = 1,
                                 .mixed = calloc(MIXED_BITS / 8, 1) };
    if (!tally->mixed || getentropy(tally->seed, sizeof(tally->seed)) != 0)
        return false;
    add_name(tally, &tally->prefixes, empty, 0);
    add_name(tally, &tally->parts, empty, 0);
    add_name(tally, &tally->words, empty, 0);
    /* The groups of last resort. */
    group_of(tally, (struct dfg_traits){ .part = 0 }, false);
    group_of(tally, (struct dfg_traits){ .part = 1 }, false);
    return !tally->out_of_memory;
}

static void release_names(struct dfg_names *names)
{
    free(names->all);
    free(names->map.slots);
}

void dfg_tally_release(struct dfg_tally *tally)
{
    release_names(&tally->prefixes);
    release_names(&tally->parts);
    release_names(&tally->words);
    free(tally->text);
    free(tally->groups);
    free(tally->group_map.slots);
    free(tally->candidates);
    free(tally->candidate_map.slots);
    free(tally->mixed);
}
