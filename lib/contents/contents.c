/* Reads etcd's buckets out of bbolt's pages: which entries are live, and what a fix would leave. */
#include "contents/contents.h"

#include "contents/packing.h"
#include "contents/ranking.h"
#include "util/text.h"
#include "util/units.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A revision is stored as its main part, '_' and its sub part. A deletion's ends in 't'. */
#define REVISION_SIZE 17
#define API_SERVER_COMPACTION_KEY "compact_rev_key"
/* The table of keys takes this much, and the keys are gone through in as many rounds as it needs.
 */
#define SEEN_BYTES(file_size) (16 * DFG_MIB + (file_size) / 4096)
#define READ_SIZE (256 * DFG_KIB)
#define SECTOR 512 /* A snapshot is whole sectors and a digest. That is how etcd knows one. */

struct dfg_reader {
    struct dfg_question question;
    struct dfg_pages *pages;
    struct dfg_tally tally;
    const struct dfg_tree *tree;
    const struct dfg_bucket *keys;
};

static bool read_revision(int64_t *revision, struct dfg_bytes bytes)
{
    uint64_t main_part;

    if (bytes.size < REVISION_SIZE || bytes.data[8] != '_')
        return false;
    memcpy(&main_part, bytes.data, sizeof(main_part));
    *revision = (int64_t)be64toh(main_part);
    return *revision > 0;
}

static void describe_setting(struct dfg_item *item, const struct dfg_element *element)
{
    int64_t revision;

    if ((dfg_bytes_are(element->key, "scheduledCompactRev") ||
         dfg_bytes_are(element->key, "finishedCompactRev")) &&
        read_revision(&revision, element->value)) {
        item->kind = DFG_ITEM_COMPACTION;
        item->id = (uint64_t)revision;
    } else if (element->value_size == 0 && dfg_is_nospace_alarm(element->key)) {
        item->kind = DFG_ITEM_NOSPACE;
        item->id = 1;
    }
}

/* The element's bucket is not known yet, so its shape decides. */
static bool describe(void *context, struct dfg_item *item, struct dfg_node *leaf,
                     const struct dfg_element *element)
{
    struct dfg_reader *reader = context;
    struct dfg_bytes key = element->key;
    bool deletion = key.size == REVISION_SIZE + 1 && key.data[REVISION_SIZE] == 't';
    int64_t revision, asked = reader->question.compact_at;
    struct dfg_entry entry;

    if ((key.size != REVISION_SIZE && !deletion) || !read_revision(&revision, key)) {
        describe_setting(item, element);
        return true;
    }
    if (revision < leaf->last_revision ||
        !dfg_entry_read(&entry, element->value, element->value_size) ||
        (!deletion && entry.revision != revision))
        return true;

    size_t framing = item->size - REVISION_SIZE - entry.key.size - entry.value_size;
    leaf->at_last_revision = revision == leaf->last_revision ? leaf->at_last_revision + 1 : 1;
    leaf->last_revision = revision;
    item->kind = deletion ? DFG_ITEM_DELETION : DFG_ITEM_PUT;
    item->framing = framing < DFG_MAX_FRAMING ? framing : DFG_MAX_FRAMING;
    item->age = revision < asked ? DFG_AGE_BEFORE : revision == asked ? DFG_AGE_AT : DFG_AGE_AFTER;
    return dfg_tally_add(&reader->tally, item, &entry, dfg_pages_size(reader->pages));
}

/* One that is missing has no leaves. */
static const struct dfg_bucket *find_bucket(const struct dfg_tree *tree, enum dfg_bucket_name name)
{
    static const struct dfg_bucket missing;

    for (size_t i = 0; i < tree->bucket_count; i++)
        if (tree->buckets[i].name == name)
            return &tree->buckets[i];
    return &missing;
}

static int64_t count_items(const struct dfg_tree *tree, const struct dfg_bucket *bucket)
{
    int64_t count = 0;

    for (size_t leaf = bucket->first_leaf; leaf < bucket->end_leaf; leaf++)
        count += dfg_leaf(tree, leaf)->count;
    return count;
}

static int64_t highest_id(const struct dfg_tree *tree, const struct dfg_bucket *bucket,
                          enum dfg_item_kind kind)
{
    int64_t id = 0;

    for (size_t leaf = bucket->first_leaf; leaf < bucket->end_leaf; leaf++) {
        for (size_t i = 0; i < dfg_leaf(tree, leaf)->count; i++) {
            const struct dfg_item *item = dfg_item(tree, leaf, i);

            if (item->kind == kind && (int64_t)item->id > id)
                id = (int64_t)item->id;
        }
    }
    return id;
}

/* Finds the last revision. */
static enum defrag_code check_entries(int64_t *revision, const struct dfg_reader *reader,
                                      struct defrag_error *err)
{
    for (size_t leaf = reader->keys->first_leaf; leaf < reader->keys->end_leaf; leaf++) {
        const struct dfg_node *node = dfg_leaf(reader->tree, leaf);

        for (size_t i = 0; i < node->count; i++) {
            enum dfg_item_kind kind = dfg_item(reader->tree, leaf, i)->kind;

            if ((kind != DFG_ITEM_PUT && kind != DFG_ITEM_DELETION) ||
                node->last_revision < *revision)
                return dfg_fail(err, DEFRAG_EINVAL,
                                "it is damaged: an entry after revision %lld is not valid, or its "
                                "key is over 2 MiB",
                                (long long)*revision);
        }
        if (node->count > 0)
            *revision = node->last_revision;
    }
    return DEFRAG_OK;
}

/* The keys that have a later entry. A slot is a hash whose two lowest bits are these flags: the
 * other 62 are enough. */
enum { SEEN = 1, SEEN_AS_ASKED = 2, SEEN_FLAGS = 3 };

struct seen {
    uint64_t *slots;
    size_t capacity;
};

static void see(const struct seen *seen, struct dfg_item *item)
{
    size_t at = (size_t)((item->id & UINT32_MAX) * seen->capacity >> 32);
    uint64_t hash = item->id & ~(uint64_t)SEEN_FLAGS;

    while (seen->slots[at] && (seen->slots[at] & ~(uint64_t)SEEN_FLAGS) != hash)
        at = at + 1 == seen->capacity ? 0 : at + 1;
    item->superseded = seen->slots[at] != 0;
    item->superseded_as_asked = (seen->slots[at] & SEEN_AS_ASKED) != 0;
    seen->slots[at] |= hash | SEEN | (item->age == DFG_AGE_AFTER ? 0 : SEEN_AS_ASKED);
}

/* Goes from the newest entry to the oldest, for one share of the keys in each round. */
static bool mark_history(const struct dfg_reader *reader)
{
    const struct dfg_tree *tree = reader->tree;
    uint64_t entries = (uint64_t)count_items(tree, reader->keys);
    uint64_t room = (uint64_t)SEEN_BYTES(tree->pages * tree->page_size) / sizeof(uint64_t);
    uint64_t rounds = 1 + entries * 3 / 2 / room;
    struct seen seen = { .capacity = entries * 3 / 2 / rounds + 1 };

    if (!(seen.slots = malloc(seen.capacity * sizeof(*seen.slots))))
        return false;
    for (uint64_t round = 0; round < rounds; round++) {
        memset(seen.slots, 0, seen.capacity * sizeof(*seen.slots));
        for (size_t leaf = reader->keys->end_leaf; leaf-- > reader->keys->first_leaf;) {
            for (size_t i = dfg_leaf(tree, leaf)->count; i-- > 0;) {
                struct dfg_item *item = dfg_item(tree, leaf, i);

                if ((item->id >> 32) * rounds >> 32 == round)
                    see(&seen, item);
            }
        }
    }
    free(seen.slots);
    return true;
}

static void count_entries(struct dfg_contents *out, struct dfg_reader *reader)
{
    struct dfg_bytes key = { (const uint8_t *)API_SERVER_COMPACTION_KEY,
                             strlen(API_SERVER_COMPACTION_KEY) };
    uint64_t compaction_key = dfg_tally_hash(&reader->tally, key);

    for (size_t leaf = reader->keys->first_leaf; leaf < reader->keys->end_leaf; leaf++) {
        for (size_t i = 0; i < dfg_leaf(reader->tree, leaf)->count; i++) {
            const struct dfg_item *item = dfg_item(reader->tree, leaf, i);

            dfg_tally_count(&reader->tally, item, item->size - REVISION_SIZE - item->framing);
            if (item->id == compaction_key)
                out->api_server_compacts = item->kind == DFG_ITEM_PUT;
        }
    }
}

/* What is done before a defragmentation. */
struct fix {
    enum { NO_COMPACTION, COMPACTION_AS_ASKED, FULL_COMPACTION } compaction;
    bool keeps_deletions; /* Those at the very revision of the compaction. */
    const bool *deleted;  /* For each group, or NULL. */
};

static bool survives(const void *context, const struct dfg_item *item, bool at_latest_revision)
{
    const struct fix *fix = context;
    bool put = item->kind == DFG_ITEM_PUT;

    if (fix->compaction == NO_COMPACTION)
        return true;
    if (fix->compaction == COMPACTION_AS_ASKED)
        return item->age == DFG_AGE_AFTER ||
               (!item->superseded_as_asked &&
                (put || (fix->keeps_deletions && item->age == DFG_AGE_AT)));
    /* Deleting makes later revisions. */
    if (fix->deleted)
        return put && !item->superseded && !fix->deleted[item->group];
    return !item->superseded && (put || (fix->keeps_deletions && at_latest_revision));
}

/* Since 3.4.34 and 3.5.16, so that a watch from that revision sees them. */
static bool keeps_deletions(const char *version)
{
    if (version && dfg_starts_with(version, "3.4."))
        return strtol(version + 4, NULL, 10) >= 34;
    if (version && dfg_starts_with(version, "3.5."))
        return strtol(version + 4, NULL, 10) >= 16;
    return true;
}

/* Returns -1 when out of memory. */
static int64_t size_without_events(int64_t *keys, const struct dfg_contents *contents,
                                   const struct dfg_reader *reader, const char *namespace_name)
{
    const struct dfg_tally *tally = &reader->tally;
    bool *deleted = calloc(tally->group_count, sizeof(*deleted));
    struct fix fix = { FULL_COMPACTION, .deleted = deleted };

    *keys = 0;
    if (!deleted)
        return -1;
    for (size_t i = 0; i < tally->group_count; i++)
        if ((deleted[i] = dfg_holds_events(tally, &tally->groups[i], namespace_name)))
            *keys += tally->groups[i].amount.keys;

    int64_t size = *keys == 0 ? contents->after.compaction
                              : dfg_packed_size(reader->tree, contents->revision, survives, &fix);
    free(deleted);
    return size;
}

static bool foretell(struct dfg_contents *out, const struct dfg_reader *reader)
{
    const struct dfg_question *question = &reader->question;
    struct dfg_sizes_after *after = &out->after;
    struct fix fix = { NO_COMPACTION, keeps_deletions(question->etcd_version), NULL };
    int64_t keys;

    after->as_asked = after->defragment =
        dfg_packed_size(reader->tree, out->revision, survives, &fix);
    fix.compaction = FULL_COMPACTION;
    after->compaction = dfg_packed_size(reader->tree, out->revision, survives, &fix);
    after->all_events = size_without_events(&keys, out, reader, "*");
    after->largest_events =
        size_without_events(&keys, out, reader, out->events_culprit.namespace_name);
    fix.compaction = COMPACTION_AS_ASKED;
    if (question->delete_events)
        after->as_asked =
            size_without_events(&out->asked_events, out, reader, question->delete_events);
    else if (question->compact_at >= out->revision)
        after->as_asked = after->compaction;
    else if (question->compact_at > 0)
        after->as_asked = dfg_packed_size(reader->tree, out->revision, survives, &fix);
    return after->defragment > 0 && after->compaction > 0 && after->all_events > 0 &&
           after->largest_events > 0 && after->as_asked > 0;
}

static enum defrag_code conclude(struct dfg_contents *out, struct dfg_reader *reader,
                                 struct defrag_error *err)
{
    if (dfg_pages_finish(&reader->tree, reader->pages, err) != DEFRAG_OK)
        return err->code;

    const struct dfg_tree *tree = reader->tree;
    const struct dfg_bucket *meta = find_bucket(tree, DFG_BUCKET_META);
    reader->keys = find_bucket(tree, DFG_BUCKET_KEY);
    if (reader->keys->name != DFG_BUCKET_KEY || meta->name != DFG_BUCKET_META)
        return dfg_fail(err, DEFRAG_EINVAL, "it is a bbolt database, but not etcd's");
    out->revision = 1;
    if (check_entries(&out->revision, reader, err) != DEFRAG_OK)
        return err->code;
    out->page_size = tree->page_size;
    out->size = tree->pages * tree->page_size;
    out->free_bytes = (tree->pages - tree->used_pages) * tree->page_size;
    out->leases = count_items(tree, find_bucket(tree, DFG_BUCKET_LEASE));
    out->members = count_items(tree, find_bucket(tree, DFG_BUCKET_MEMBERS));
    out->nospace = highest_id(tree, find_bucket(tree, DFG_BUCKET_ALARM), DFG_ITEM_NOSPACE) > 0;
    out->compact_revision = highest_id(tree, meta, DFG_ITEM_COMPACTION);
    if (out->revision < out->compact_revision)
        out->revision = out->compact_revision;
    if (!mark_history(reader))
        return dfg_fail_memory(err);
    count_entries(out, reader);
    return dfg_rank(out, &reader->tally) && foretell(out, reader) ? DEFRAG_OK
                                                                  : dfg_fail_memory(err);
}

struct dfg_reader *dfg_reader_new(const struct dfg_question *question)
{
    struct dfg_reader *reader = calloc(1, sizeof(*reader));

    if (!reader)
        return NULL;
    reader->question = *question;
    if (dfg_tally_init(&reader->tally, question->under) &&
        (reader->pages = dfg_pages_new(describe, reader)))
        return reader;
    dfg_reader_free(reader);
    return NULL;
}

enum defrag_code dfg_reader_feed(struct dfg_reader *reader, const void *data, size_t size,
                                 struct defrag_error *err)
{
    return dfg_pages_feed(reader->pages, data, size, err);
}

enum defrag_code dfg_reader_finish(struct dfg_contents *out, struct dfg_reader *reader,
                                   struct defrag_error *err)
{
    memset(out, 0, sizeof(*out));
    if (conclude(out, reader, err) == DEFRAG_OK)
        return DEFRAG_OK;
    memset(out, 0, sizeof(*out));
    return err->code;
}

void dfg_reader_free(struct dfg_reader *reader)
{
    if (!reader)
        return;
    dfg_pages_free(reader->pages);
    dfg_tally_release(&reader->tally);
    free(reader);
}

struct source {
    char path[PATH_MAX];
    int fd;
    struct stat opened;
    uint8_t *buffer;
    EVP_MD_CTX *hash; /* Only for a snapshot. */
    dfg_read_progress *progress;
    void *context;
};

static enum defrag_code fail_with_errno(struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_EINVAL, "%s", strerror(errno));
}

static enum defrag_code find_file(char out[PATH_MAX], const char *path, struct defrag_error *err)
{
    static const char *const places[] = { "member/snap/db", "snap/db", "db" };
    char inner[PATH_MAX];
    struct stat info;

    snprintf(out, PATH_MAX, "%s", path);
    if (stat(path, &info) != 0)
        return fail_with_errno(err);
    if (S_ISREG(info.st_mode))
        return DEFRAG_OK;
    if (!S_ISDIR(info.st_mode))
        return dfg_fail(err, DEFRAG_EINVAL, "it is neither a file nor a folder");
    for (size_t i = 0; i < DFG_COUNT(places); i++) {
        if (snprintf(inner, PATH_MAX, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                     places[i]) >= PATH_MAX)
            continue;

        bool found = stat(inner, &info) == 0;
        if (!found && errno == EACCES)
            return fail_with_errno(err);
        if (found && S_ISREG(info.st_mode)) {
            memcpy(out, inner, PATH_MAX);
            return DEFRAG_OK;
        }
    }
    return dfg_fail(err, DEFRAG_EINVAL, "it holds no %s, so it is not a member's data folder",
                    places[0]);
}

/* The lock is given back at once, or it would keep the member from starting. */
static enum defrag_code open_source(struct source *source, struct defrag_error *err)
{
    source->fd = open(source->path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0 || fstat(source->fd, &source->opened) != 0)
        return fail_with_errno(err);
    if (flock(source->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        dfg_fail(err, DEFRAG_EINVAL, "a running etcd has it open, so it may change at any time");
        return dfg_hint(err, "Ask that member itself, with `status --prefixes` and its endpoint.");
    }
    flock(source->fd, LOCK_UN);
    if (!(source->buffer = malloc(READ_SIZE)))
        return dfg_fail_memory(err);
    if (source->opened.st_size % SECTOR == SHA256_DIGEST_LENGTH &&
        (!(source->hash = EVP_MD_CTX_new()) || !EVP_DigestInit(source->hash, EVP_sha256())))
        return dfg_fail_memory(err);
    return DEFRAG_OK;
}

static enum defrag_code feed_file(struct dfg_reader *reader, const struct source *source,
                                  struct defrag_error *err)
{
    int64_t total = source->opened.st_size - (source->hash ? SHA256_DIGEST_LENGTH : 0);

    for (int64_t done = 0; done < total;) {
        if (source->progress && !source->progress(source->context, done, total))
            return dfg_fail(err, DEFRAG_ECANCELLED, "interrupted");

        size_t wanted = (size_t)(total - done < READ_SIZE ? total - done : READ_SIZE);
        ssize_t size = TEMP_FAILURE_RETRY(read(source->fd, source->buffer, wanted));
        if (size <= 0)
            return size < 0 ? fail_with_errno(err) : DEFRAG_OK;
        if (source->hash)
            EVP_DigestUpdate(source->hash, source->buffer, (size_t)size);
        if (dfg_reader_feed(reader, source->buffer, (size_t)size, err) != DEFRAG_OK)
            return err->code;
        done += size;
    }
    return DEFRAG_OK;
}

static enum defrag_code check_unchanged(const struct source *source, struct defrag_error *err)
{
    const struct stat *opened = &source->opened;
    struct stat now;

    if (fstat(source->fd, &now) != 0)
        return fail_with_errno(err);
    if (now.st_size != opened->st_size || now.st_mtim.tv_sec != opened->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened->st_mtim.tv_nsec)
        return dfg_fail(err, DEFRAG_EINVAL, "it changed while it was being read");
    return DEFRAG_OK;
}

static enum defrag_code check_digest(const struct source *source, struct defrag_error *err)
{
    unsigned char ours[SHA256_DIGEST_LENGTH], theirs[SHA256_DIGEST_LENGTH];

    if (!source->hash && source->opened.st_size % SECTOR != 0)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "it is cut short or damaged: it ends in neither a page nor a SHA-256");
    if (source->hash &&
        (read(source->fd, theirs, sizeof(theirs)) != sizeof(theirs) ||
         !EVP_DigestFinal(source->hash, ours, NULL) || memcmp(ours, theirs, sizeof(ours)) != 0))
        return dfg_fail(err, DEFRAG_EINVAL, "it is damaged: it does not match its SHA-256");
    return DEFRAG_OK;
}

enum defrag_code dfg_contents_of_path(struct dfg_contents *out, const char *path,
                                      const struct dfg_question *question,
                                      dfg_read_progress *progress, void *context,
                                      struct defrag_error *err)
{
    struct source source = { .fd = -1, .progress = progress, .context = context };
    struct dfg_reader *reader = dfg_reader_new(question);
    enum defrag_code code = DEFRAG_OK;

    if (!reader) {
        code = dfg_fail_memory(err);
    } else if (find_file(source.path, path, err) != DEFRAG_OK ||
               open_source(&source, err) != DEFRAG_OK ||
               feed_file(reader, &source, err) != DEFRAG_OK ||
               check_unchanged(&source, err) != DEFRAG_OK ||
               dfg_reader_finish(out, reader, err) != DEFRAG_OK ||
               check_digest(&source, err) != DEFRAG_OK) {
        struct defrag_error cause = *err;

        dfg_format(err->message, sizeof(err->message), "cannot read %s: %s", source.path,
                   cause.message);
        code = err->code;
    }
    if (code != DEFRAG_OK)
        memset(out, 0, sizeof(*out));
    if (source.fd >= 0)
        close(source.fd);
    EVP_MD_CTX_free(source.hash);
    free(source.buffer);
    dfg_reader_free(reader);
    return code;
}
