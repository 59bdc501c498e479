/* Sorts entries into groups as they stream by, in bounded memory. The entries of a group have
 * their prefixes, writer and kind in common, so that an item need only keep its group's number. */
#ifndef DFG_CONTENTS_TALLY_H
#define DFG_CONTENTS_TALLY_H

#include "contents/contents.h"
#include "contents/objects.h"

/* Numbers that are found by a hash. 0 is none. */
struct dfg_map {
    struct dfg_map_slot {
        uint64_t hash;
        uint32_t number;
    } * slots;
    size_t count, capacity;
};

/* A prefix, or a word such as a writer. Number 0 is the empty one. */
struct dfg_name {
    uint32_t text, length; /* In the tally's text. */
    uint32_t parent, children;
    uint32_t depth;
    struct dfg_amount amount; /* Zero until the groups are summed. */
};

struct dfg_names {
    struct dfg_name *all;
    size_t count, capacity;
    struct dfg_map map;
};

enum dfg_group_kind { DFG_GROUP_PLAIN, DFG_GROUP_DELETIONS, DFG_GROUP_OBJECTS };

struct dfg_group {
    struct dfg_traits {
        uint32_t prefix; /* The longest that is known. */
        uint32_t part;   /* The same among the `parts`, plus one. 0 if it is not under them. */
        uint16_t writer, event_prefix, event_namespace; /* Words. */
        uint16_t resource_length : 14;
        uint16_t kind : 2;
    } traits;
    struct dfg_amount amount;
    bool events; /* They are, and their prefix is among those that the contents list. */
};

/* A key that may be among the most rewritten, as its latest entry so far describes it. */
struct dfg_candidate {
    uint64_t hash;
    int64_t revision, version, bytes;
    bool live, cut;
    char key[sizeof(((struct dfg_rewritten_row *)0)->key) - sizeof("...") + 1];
};

struct dfg_tally {
    struct dfg_bytes under; /* Its data is NULL if there is none. */
    uint64_t seed[2];
    struct dfg_names prefixes;
    struct dfg_names parts; /* The prefixes below `under`. */
    struct dfg_names words;
    uint8_t *text;
    size_t text_size, text_capacity;
    struct dfg_group *groups;
    size_t group_count, group_capacity;
    struct dfg_map group_map;
    struct dfg_candidate *candidates;
    size_t candidate_count, candidate_capacity;
    struct dfg_map candidate_map;
    int64_t version_floor; /* A key needs a higher version to become a candidate. */
    uint8_t *mixed;        /* A Bloom filter of the folders of Events that hold something else. */
    uint64_t random;
    bool crowded, out_of_memory;
};

/* These two return false when out of memory. Release the tally in any case. */
bool dfg_tally_init(struct dfg_tally *tally, const char *under);
/* Gives a put or a deletion its id, group and stamp. */
bool dfg_tally_add(struct dfg_tally *tally, struct dfg_item *item, const struct dfg_entry *entry,
                   int64_t file_size);
/* Counts an item that has turned out to be in use. */
void dfg_tally_count(struct dfg_tally *tally, const struct dfg_item *item, int64_t bytes);
void dfg_tally_release(struct dfg_tally *tally);

uint64_t dfg_tally_hash(const struct dfg_tally *tally, struct dfg_bytes bytes);
struct dfg_bytes dfg_name_text(const struct dfg_tally *tally, const struct dfg_name *name);
/* Returns 0 if there is no such name. */
uint32_t dfg_name_find(const struct dfg_tally *tally, const struct dfg_names *names,
                       struct dfg_bytes text);
bool dfg_tally_may_be_mixed(const struct dfg_tally *tally, struct dfg_bytes event_prefix);
/* Highest version first, for qsort(). */
int dfg_compare_candidates(const void *one, const void *other);
/* Makes text of any bytes. Returns whether it is those very bytes. */
bool dfg_bytes_to_text(char *out, size_t size, struct dfg_bytes bytes);

#endif
