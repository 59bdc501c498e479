/* A database's bytes, and the values in it. The seeds are files of etcd's, with small pages. */
#include "contents/contents.h"
#include "contents/objects.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : abort())

/* Otherwise no change to the first meta page would get past its checksum. */
static void mend_checksum(uint8_t *file, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    if (size < 80)
        return;
    for (size_t i = 16; i < 72; i++)
        hash = (hash ^ file[i]) * UINT64_C(0x100000001b3);
    memcpy(file + 72, &hash, sizeof(hash));
}

static bool read_in_pieces(struct dfg_contents *out, const struct dfg_question *question,
                           const uint8_t *file, size_t size, size_t piece)
{
    struct dfg_reader *reader = dfg_reader_new(question);
    struct defrag_error err = { 0 };
    enum defrag_code code = DEFRAG_OK;

    for (size_t at = 0; at < size && code == DEFRAG_OK; at += piece)
        code = dfg_reader_feed(reader, file + at, size - at < piece ? size - at : piece, &err);
    if (code == DEFRAG_OK && (code = dfg_reader_finish(out, reader, &err)) != DEFRAG_OK)
        require(out->size == 0 && out->all.keys == 0 && out->prefix_count == 0);
    dfg_reader_free(reader);
    require(code == DEFRAG_OK || (code == DEFRAG_EINVAL && *err.message));
    return code == DEFRAG_OK;
}

static void check_text(const char *text)
{
    char harmless[512];

    dfg_format(harmless, sizeof(harmless), "%s", text);
    require(strcmp(harmless, text) == 0);
}

static void check_culprit(const struct dfg_culprit *culprit, int64_t total)
{
    require(culprit->bytes >= 0 && culprit->bytes <= total);
    check_text(culprit->prefix);
    check_text(culprit->resource);
    check_text(culprit->namespace_name);
    check_text(culprit->writer);
}

static void check(const struct dfg_contents *contents, size_t size)
{
    const struct dfg_amount *all = &contents->all;

    require(contents->size <= (int64_t)size && contents->free_bytes >= 0);
    require(all->bytes + all->history_bytes + contents->free_bytes <= contents->size);
    require(contents->under.keys <= all->keys && contents->events.keys <= all->keys);
    require(contents->asked_events <= contents->events.keys);
    require(contents->after.compaction >= all->bytes);
    require(contents->after.defragment >= all->bytes + all->history_bytes);
    check_culprit(&contents->live_culprit, all->bytes);
    check_culprit(&contents->lasting_culprit, all->bytes - contents->events.bytes);
    check_culprit(&contents->history_culprit, all->history_bytes);
    check_culprit(&contents->events_culprit, contents->events.bytes);
    for (size_t i = 0; i < contents->prefix_count; i++) {
        require(contents->prefixes[i].keys <= contents->under.keys);
        check_text(contents->prefixes[i].prefix);
        check_text(contents->prefixes[i].writer);
    }
    for (size_t i = 0; i < contents->rewritten_count; i++)
        check_text(contents->rewritten[i].key);
}

/* Here, unlike in a file, a read past the value's end is a read past its memory. */
static void read_as_value(const uint8_t *data, size_t size)
{
    static const char key[] = "/registry/events/default/a";
    struct dfg_entry entry = { .key = { (const uint8_t *)key, strlen(key) },
                               .value = { data, size },
                               .value_size = size };

    dfg_stored_object_of(&entry);
    if (dfg_entry_read(&entry, (struct dfg_bytes){ data, size }, size + size % 2))
        dfg_stored_object_of(&entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct dfg_question questions[] = {
        { .delete_events = "*" },
        { .under = "/registry/", .compact_at = 5, .etcd_version = "3.4.23" },
    };
    static struct dfg_contents whole, pieced;
    uint8_t *file = memcpy(malloc(size + 1), data, size);

    read_as_value(data, size);
    mend_checksum(file, size);
    for (size_t i = 0; i < DFG_COUNT(questions); i++) {
        if (!read_in_pieces(&whole, &questions[i], file, size, size))
            break;
        check(&whole, size);
        require(read_in_pieces(&pieced, &questions[i], file, size, 1000));
        require(pieced.all.keys == whole.all.keys && pieced.after.as_asked == whole.after.as_asked);
    }
    free(file);
    return 0;
}
