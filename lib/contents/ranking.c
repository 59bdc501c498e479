/* Sums the groups up by prefix as `du` sums folders, and finds who is to blame. */
#include "contents/ranking.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

#define ROW_DEPTH 3

/* LASTING is what is live but for Events. It needs those taken out of the prefixes. */
enum measure { LIVE, HISTORY, BOTH, LASTING };

struct ranking {
    struct dfg_tally *tally;
    int64_t *sums; /* Scratch space, with room for any kind of name. */
    size_t sum_count;
};

static int64_t measured(const struct dfg_amount *amount, enum measure measure)
{
    return (measure != HISTORY ? amount->bytes : 0) +
           (measure == HISTORY || measure == BOTH ? amount->history_bytes : 0);
}

static int64_t blamed(const struct dfg_group *group, enum measure measure)
{
    return measure == LASTING && group->events ? 0 : measured(&group->amount, measure);
}

static void add_amount(struct dfg_amount *sum, const struct dfg_amount *amount)
{
    sum->keys += amount->keys;
    sum->bytes += amount->bytes;
    sum->history_bytes += amount->history_bytes;
}

static int64_t *zeroed_sums(const struct ranking *ranking)
{
    return memset(ranking->sums, 0, ranking->sum_count * sizeof(*ranking->sums));
}

static bool sorts_before(const struct dfg_tally *tally, const struct dfg_name *one,
                         const struct dfg_name *other)
{
    int order = memcmp(tally->text + one->text, tally->text + other->text,
                       one->length < other->length ? one->length : other->length);

    return order ? order < 0 : one->length < other->length;
}

/* The name with the largest sum, and among equals the first in order. 0 if all sums are 0. */
static uint32_t largest(const struct ranking *ranking, const struct dfg_names *names)
{
    const int64_t *sums = ranking->sums;
    uint32_t best = 0;

    for (uint32_t i = 1; i < names->count; i++)
        if (sums[i] > sums[best] ||
            (sums[i] == sums[best] &&
             sorts_before(ranking->tally, &names->all[i], &names->all[best])))
            best = i;
    return best;
}

/* A parent always has a lower number than its children. */
static void sum_upwards(struct dfg_names *names)
{
    for (size_t i = names->count - 1; i > 0; i--)
        add_amount(&names->all[names->all[i].parent].amount, &names->all[i].amount);
}

static void sum_groups(struct dfg_contents *out, struct dfg_tally *tally)
{
    for (size_t i = 0; i < tally->group_count; i++) {
        const struct dfg_group *group = &tally->groups[i];

        add_amount(&tally->prefixes.all[group->traits.prefix].amount, &group->amount);
        if (group->traits.part)
            add_amount(&tally->parts.all[group->traits.part - 1].amount, &group->amount);
        out->kubernetes |= group->traits.kind == DFG_GROUP_OBJECTS && group->amount.keys > 0;
    }
    sum_upwards(&tally->prefixes);
    sum_upwards(&tally->parts);
    out->all = tally->prefixes.all[0].amount;
    out->under = tally->under.data ? tally->parts.all[0].amount : out->all;
}

static bool is_within(const struct dfg_names *names, uint32_t name, uint32_t ancestor)
{
    while (name > ancestor)
        name = names->all[name].parent;
    return name == ancestor;
}

static void write_largest_word(char *out, size_t size, const struct ranking *ranking)
{
    const struct dfg_names *words = &ranking->tally->words;

    dfg_bytes_to_text(out, size,
                      dfg_name_text(ranking->tally, &words->all[largest(ranking, words)]));
}

/* Bytes with no writer count as one more, so a writer of a few is not blamed for the rest. */
static void find_writer(char *out, size_t size, const struct ranking *ranking,
                        const struct dfg_names *names, uint32_t prefix, enum measure measure)
{
    const struct dfg_tally *tally = ranking->tally;
    int64_t *sums = zeroed_sums(ranking);

    for (size_t i = 0; i < tally->group_count; i++) {
        const struct dfg_traits *traits = &tally->groups[i].traits;
        bool within = names == &tally->parts
                          ? traits->part && is_within(names, traits->part - 1, prefix)
                          : is_within(names, traits->prefix, prefix);

        if (within && traits->kind != DFG_GROUP_DELETIONS)
            sums[traits->writer] += blamed(&tally->groups[i], measure);
    }
    write_largest_word(out, size, ranking);
}

static void rank_prefixes(struct dfg_contents *out, const struct ranking *ranking)
{
    const struct dfg_tally *tally = ranking->tally;
    const struct dfg_names *names = tally->under.data ? &tally->parts : &tally->prefixes;
    int64_t *sums = zeroed_sums(ranking);
    uint32_t rows[DFG_PREFIX_ROWS], next;
    size_t count = 0;

    for (size_t i = 1; i < names->count; i++) {
        const struct dfg_name *name = &names->all[i];

        if (name->depth > ROW_DEPTH)
            continue;
        sums[i] = measured(&name->amount, BOTH);
        /* A prefix with nothing but one child would only repeat that child's row. */
        if (sums[i] == sums[name->parent])
            sums[name->parent] = 0;
    }
    for (; count < DFG_PREFIX_ROWS && (next = largest(ranking, names)); sums[next] = 0)
        rows[count++] = next;
    for (size_t i = 0; i < count; i++) {
        const struct dfg_name *name = &names->all[rows[i]];
        struct dfg_prefix_row *row = &out->prefixes[i];

        dfg_bytes_to_text(row->prefix, sizeof(row->prefix), dfg_name_text(tally, name));
        row->keys = name->amount.keys;
        row->bytes = name->amount.bytes;
        row->history_bytes = name->amount.history_bytes;
        find_writer(row->writer, sizeof(row->writer), ranking, names, rows[i], BOTH);
    }
    out->prefix_count = count;
    out->crowded = tally->crowded;
}

static void rank_rewritten(struct dfg_contents *out, struct dfg_tally *tally)
{
    if (tally->candidate_count > 0)
        qsort(tally->candidates, tally->candidate_count, sizeof(*tally->candidates),
              dfg_compare_candidates);
    for (size_t i = 0; i < tally->candidate_count && out->rewritten_count < DFG_REWRITTEN_ROWS;
         i++) {
        const struct dfg_candidate *candidate = &tally->candidates[i];

        if (!candidate->live)
            continue;

        struct dfg_rewritten_row *row = &out->rewritten[out->rewritten_count++];
        dfg_format(row->key, sizeof(row->key), "%s%s", candidate->key, candidate->cut ? "..." : "");
        row->version = candidate->version;
        row->bytes = candidate->bytes;
    }
}

/* The last part of a prefix, without its separators. */
static struct dfg_bytes segment_of(const struct dfg_tally *tally, uint32_t prefix)
{
    const struct dfg_name *name = &tally->prefixes.all[prefix];
    struct dfg_bytes text = dfg_name_text(tally, name);
    size_t from = tally->prefixes.all[name->parent].length, to = text.size;

    from += from < to && text.data[from] == '/';
    to -= from < to && text.data[to - 1] == '/';
    return (struct dfg_bytes){ text.data + from, to - from };
}

/* An API server's --etcd-prefix always has the folder "namespaces". */
static bool has_namespaces(const struct dfg_tally *tally, uint32_t prefix)
{
    struct dfg_bytes text = dfg_name_text(tally, &tally->prefixes.all[prefix]);
    static const char folder[] = "namespaces/";
    uint8_t key[sizeof(((struct dfg_culprit *)0)->prefix) + sizeof(folder)];

    memcpy(key, text.data, text.size);
    memcpy(key + text.size, folder, sizeof(folder));
    return dfg_name_find(tally, &tally->prefixes,
                         (struct dfg_bytes){ key, text.size + strlen(folder) }) != 0;
}

static bool is_api_group(const struct dfg_tally *tally, uint32_t prefix)
{
    struct dfg_bytes segment = segment_of(tally, prefix);

    return tally->prefixes.all[prefix].depth > 1 && memchr(segment.data, '.', segment.size) &&
           !has_namespaces(tally, prefix);
}

static uint32_t ancestor_at(const struct dfg_names *names, uint32_t name, uint32_t depth)
{
    while (names->all[name].depth > depth)
        name = names->all[name].parent;
    return name;
}

/* Where the value does not tell, the key is read as PREFIX/[GROUP/]RESOURCE/. */
static uint32_t resource_of(const struct dfg_tally *tally, const struct dfg_traits *traits)
{
    const struct dfg_names *names = &tally->prefixes;
    uint32_t prefix = traits->prefix, root_depth = 1;

    if (traits->resource_length > 0) {
        while (names->all[prefix].length > traits->resource_length)
            prefix = names->all[prefix].parent;
        return names->all[prefix].length == traits->resource_length ? prefix : 0;
    }
    for (uint32_t above = prefix; above; above = names->all[above].parent)
        if (has_namespaces(tally, above))
            root_depth = names->all[above].depth;

    uint32_t first = ancestor_at(names, prefix, root_depth + 1);
    bool nested = is_api_group(tally, first) || dfg_bytes_are(segment_of(tally, first), "services");
    return nested ? ancestor_at(names, prefix, root_depth + 2) : first;
}

static void name_resource(char *out, size_t size, const struct dfg_tally *tally, uint32_t resource)
{
    static const struct {
        const char *folder, *name;
    } renamed[] = {
        { "minions", "nodes" },
        { "controllers", "replicationcontrollers" },
        { "specs", "services" },
        { "ingress", "ingresses" },
    };
    uint32_t parent = tally->prefixes.all[resource].parent;
    char group[sizeof(((struct dfg_culprit *)0)->resource)];

    dfg_bytes_to_text(out, size, segment_of(tally, resource));
    if (is_api_group(tally, parent)) {
        dfg_bytes_to_text(group, sizeof(group), segment_of(tally, parent));
        dfg_append(out, size, ".%s", group);
    }
    for (size_t i = 0; i < DFG_COUNT(renamed); i++)
        if (strcmp(out, renamed[i].folder) == 0)
            dfg_format(out, size, "%s", renamed[i].name);
}

/* Returns 0 unless most bytes are Kubernetes objects. A deletion does not say what it was. */
static uint32_t largest_resource(const struct ranking *ranking, enum measure measure)
{
    const struct dfg_tally *tally = ranking->tally;
    int64_t *sums = zeroed_sums(ranking), lead = 0;

    for (size_t i = 0; i < tally->group_count; i++) {
        const struct dfg_group *group = &tally->groups[i];
        int64_t bytes = blamed(group, measure);

        if (group->traits.kind == DFG_GROUP_PLAIN)
            lead -= bytes;
        if (group->traits.kind != DFG_GROUP_OBJECTS || bytes == 0)
            continue;
        lead += bytes;
        sums[resource_of(tally, &group->traits)] += bytes;
    }
    return lead > 0 ? largest(ranking, &tally->prefixes) : 0;
}

static uint32_t largest_child(const struct ranking *ranking, uint32_t parent, enum measure measure)
{
    const struct dfg_names *names = &ranking->tally->prefixes;
    int64_t *sums = zeroed_sums(ranking);

    for (size_t i = parent + 1; i < names->count; i++)
        if (names->all[i].parent == parent)
            sums[i] = measured(&names->all[i].amount, measure);
    return largest(ranking, names);
}

static bool holds_most(const struct dfg_names *names, uint32_t part, uint32_t whole,
                       enum measure measure)
{
    return part && 2 * measured(&names->all[part].amount, measure) >
                       measured(&names->all[whole].amount, measure);
}

/* The stem "job" also starts the keys under "jobs/", which its figures leave out. */
static bool starts_other_prefixes(const struct dfg_tally *tally, uint32_t prefix)
{
    const struct dfg_names *names = &tally->prefixes;
    struct dfg_bytes text = dfg_name_text(tally, &names->all[prefix]);

    for (uint32_t i = 1; i < names->count; i++)
        if (names->all[i].amount.keys > 0 && names->all[i].length > text.size &&
            memcmp(tally->text + names->all[i].text, text.data, text.size) == 0 &&
            !is_within(names, i, prefix))
            return true;
    return false;
}

static void find_culprit(struct dfg_culprit *out, const struct ranking *ranking,
                         enum measure measure)
{
    const struct dfg_tally *tally = ranking->tally;
    const struct dfg_names *names = &tally->prefixes;
    uint32_t prefix = largest_resource(ranking, measure), child;

    if (prefix) {
        out->kubernetes = true;
        name_resource(out->resource, sizeof(out->resource), tally, prefix);
        child = largest_child(ranking, prefix, measure);

        struct dfg_bytes text = dfg_name_text(tally, &names->all[child]);
        if (holds_most(names, child, prefix, measure) && text.data[text.size - 1] == '/') {
            prefix = child;
            dfg_bytes_to_text(out->namespace_name, sizeof(out->namespace_name),
                              segment_of(tally, prefix));
        }
    } else if ((prefix = largest_child(ranking, 0, measure))) {
        while (holds_most(names, child = largest_child(ranking, prefix, measure), 0, measure))
            prefix = child;
    } else {
        return;
    }

    const struct dfg_name *name = &names->all[prefix];
    out->bytes = measured(&name->amount, measure);
    out->keys = name->amount.keys;
    out->literal =
        dfg_bytes_to_text(out->prefix, sizeof(out->prefix), dfg_name_text(tally, name)) &&
        !starts_other_prefixes(tally, prefix);
    find_writer(out->writer, sizeof(out->writer), ranking, names, prefix, measure);
}

static void list_event_prefixes(struct dfg_contents *out, const struct ranking *ranking)
{
    struct dfg_tally *tally = ranking->tally;
    int64_t *sums = zeroed_sums(ranking);

    for (size_t i = 0; i < tally->group_count; i++)
        sums[tally->groups[i].traits.event_prefix] += measured(&tally->groups[i].amount, BOTH);
    sums[0] = 0;
    for (int tries = 0; tries < DFG_EVENT_PREFIXES; tries++) {
        uint32_t word = largest(ranking, &tally->words);
        struct dfg_bytes text = dfg_name_text(tally, &tally->words.all[word]);
        struct dfg_event_prefix listed = { .mixed = dfg_tally_may_be_mixed(tally, text) };

        if (!word)
            break;
        sums[word] = 0;
        if (dfg_bytes_to_text(listed.prefix, sizeof(listed.prefix), text)) {
            out->event_prefixes[out->event_prefix_count++] = listed;
            sums[word] = -1;
        }
    }
    for (size_t i = 0; i < tally->group_count; i++) {
        struct dfg_group *group = &tally->groups[i];

        group->events = sums[group->traits.event_prefix] < 0;
        if (group->events)
            add_amount(&out->events, &group->amount);
    }
}

static void take_out_live_events(struct dfg_tally *tally)
{
    for (size_t i = 0; i < tally->group_count; i++) {
        const struct dfg_group *group = &tally->groups[i];

        for (uint32_t prefix = group->traits.prefix; group->events;) {
            struct dfg_name *name = &tally->prefixes.all[prefix];

            name->amount.keys -= group->amount.keys;
            name->amount.bytes -= group->amount.bytes;
            if (prefix == 0)
                break;
            prefix = name->parent;
        }
    }
}

bool dfg_holds_events(const struct dfg_tally *tally, const struct dfg_group *group,
                      const char *namespace_name)
{
    const struct dfg_name *word = &tally->words.all[group->traits.event_namespace];

    return group->events && (strcmp(namespace_name, "*") == 0 ||
                             dfg_bytes_are(dfg_name_text(tally, word), namespace_name));
}

enum event_trait { NAMESPACE, PREFIX, WRITER };

/* Writes the word of that trait which the most bytes of a namespace's live Events have. */
static void find_event_word(char *out, size_t size, const struct ranking *ranking,
                            const char *namespace_name, enum event_trait trait)
{
    const struct dfg_tally *tally = ranking->tally;
    int64_t *sums = zeroed_sums(ranking);

    for (size_t i = 0; i < tally->group_count; i++) {
        const struct dfg_group *group = &tally->groups[i];
        const uint16_t words[] = { [NAMESPACE] = group->traits.event_namespace,
                                   [PREFIX] = group->traits.event_prefix,
                                   [WRITER] = group->traits.writer };

        if (dfg_holds_events(tally, group, namespace_name))
            sums[words[trait]] += group->amount.bytes;
    }
    write_largest_word(out, size, ranking);
}

static void find_events_culprit(struct dfg_culprit *out, const struct ranking *ranking)
{
    const struct dfg_tally *tally = ranking->tally;

    *out = (struct dfg_culprit){ .literal = true, .kubernetes = true, .resource = "events" };
    find_event_word(out->namespace_name, sizeof(out->namespace_name), ranking, "*", NAMESPACE);
    find_event_word(out->writer, sizeof(out->writer), ranking, out->namespace_name, WRITER);
    find_event_word(out->prefix, sizeof(out->prefix), ranking, out->namespace_name, PREFIX);
    dfg_append(out->prefix, sizeof(out->prefix), "%s/", out->namespace_name);
    for (size_t i = 0; i < tally->group_count; i++) {
        if (dfg_holds_events(tally, &tally->groups[i], out->namespace_name)) {
            out->keys += tally->groups[i].amount.keys;
            out->bytes += tally->groups[i].amount.bytes;
        }
    }
}

bool dfg_rank(struct dfg_contents *out, struct dfg_tally *tally)
{
    struct ranking ranking = {
        .tally = tally,
        .sum_count = tally->prefixes.count + tally->parts.count + tally->words.count,
    };

    if (!(ranking.sums = calloc(ranking.sum_count, sizeof(*ranking.sums))))
        return false;
    sum_groups(out, tally);
    rank_prefixes(out, &ranking);
    rank_rewritten(out, tally);
    find_culprit(&out->history_culprit, &ranking, HISTORY);
    find_culprit(&out->live_culprit, &ranking, LIVE);
    list_event_prefixes(out, &ranking);
    take_out_live_events(tally);
    find_culprit(&out->lasting_culprit, &ranking, LASTING);
    if (out->events.keys > 0)
        find_events_culprit(&out->events_culprit, &ranking);
    free(ranking.sums);
    return true;
}
