/* The reader of databases, on files that no server at hand would write. */
#include "unit.h"

#include "contents/contents.h"
#include "contents/objects.h"

#define PAGE 4096
#define LEAF 2
#define BRANCH 1
#define FAN_OUT 200
#define BYTES(literal) ((struct dfg_bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })

/* A bbolt file with the buckets `key` and `meta`. */
static struct file {
    bool big_endian;
    uint8_t *data;
    size_t pages;
    uint64_t children[FAN_OUT * FAN_OUT];
    size_t child_count;
    uint64_t key_root;
    int64_t revision;
    struct element {
        uint8_t *data;
        size_t key_size, size;
        bool bucket;
    } pending[PAGE / 32];
    size_t pending_count, pending_size;
} file;

static struct dfg_contents contents;
static struct defrag_error err;

static void store(uint8_t *at, uint64_t number, size_t size, bool big_endian)
{
    for (size_t i = 0; i < size; i++)
        at[big_endian ? size - 1 - i : i] = (uint8_t)(number >> 8 * i);
}

static void set(uint8_t *at, uint64_t number, size_t size)
{
    store(at, number, size, file.big_endian);
}

static uint8_t *page_at(uint64_t id)
{
    return file.data + id * PAGE;
}

static uint64_t add_page(unsigned flags, size_t count, size_t size)
{
    size_t id = file.pages, span = (size + PAGE - 1) / PAGE;

    file.pages += span;
    set(page_at(id), id, 8);
    set(page_at(id) + 8, flags, 2);
    set(page_at(id) + 10, count, 2);
    set(page_at(id) + 12, span - 1, 4);
    return id;
}

static void begin(bool big_endian)
{
    free(file.data);
    file = (struct file){ big_endian, calloc(128, DFG_MIB), .pages = 2, .revision = 1 };
}

static uint64_t write_leaf(void)
{
    uint64_t id = add_page(LEAF, file.pending_count, 16 + file.pending_size);
    uint8_t *header = page_at(id) + 16, *data = header + 16 * file.pending_count;

    for (size_t i = 0; i < file.pending_count; i++, header += 16) {
        const struct element *element = &file.pending[i];

        set(header, element->bucket, 4);
        set(header + 4, (uint64_t)(data - header), 4);
        set(header + 8, element->key_size, 4);
        set(header + 12, element->size - element->key_size, 4);
        data = mempcpy(data, element->data, element->size);
        free(element->data);
    }
    file.pending_count = file.pending_size = 0;
    return id;
}

static void add_element(struct element element)
{
    if (file.pending_count >= 3 && 32 + file.pending_size + element.size > PAGE)
        file.children[file.child_count++] = write_leaf();
    file.pending[file.pending_count++] = element;
    file.pending_size += 16 + element.size;
}

static uint8_t *write_field(uint8_t *at, uint8_t tag, uint64_t number, const void *bytes)
{
    *at++ = tag;
    uint64_t rest = number;
    for (; rest >= 128; rest >>= 7)
        *at++ = (uint8_t)(rest | 128);
    *at++ = (uint8_t)rest;
    return bytes ? mempcpy(at, bytes, number) : at;
}

/* Version 0 is a deletion. */
static void write_entry(const char *key, struct dfg_bytes value, int64_t version)
{
    uint8_t *data = calloc(1, 64 + strlen(key) + value.size);
    size_t key_size = version ? 17 : 18;
    uint8_t *end = write_field(data + key_size, 0x0a, strlen(key), key);

    store(data, (uint64_t)++file.revision, 8, true);
    data[8] = '_';
    if (version) {
        end = write_field(end, 0x18, (uint64_t)file.revision, NULL);
        end = write_field(end, 0x20, (uint64_t)version, NULL);
        end = write_field(end, 0x2a, value.size, value.data);
    } else {
        data[17] = 't';
    }
    add_element((struct element){ data, key_size, (size_t)(end - data), false });
}

static void put(const char *key, size_t size, int64_t version)
{
    static uint8_t zeros[12 * DFG_MIB];

    write_entry(key, (struct dfg_bytes){ zeros, size }, version);
}

static uint64_t write_branch(const uint64_t *children, size_t count)
{
    uint64_t id = add_page(BRANCH, count, PAGE);

    for (size_t i = 0; i < count; i++)
        set(page_at(id) + 16 + 16 * i + 8, children[i], 8);
    return id;
}

static void add_bucket(const char *name, uint64_t root)
{
    uint8_t *data = calloc(1, strlen(name) + 16);

    set(mempcpy(data, name, strlen(name)), root, 8);
    add_element((struct element){ data, strlen(name), strlen(name) + 16, true });
}

static void write_meta(uint64_t id, uint64_t root, uint64_t transaction)
{
    uint8_t *page = page_at(id);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    set(page + 16, 0xED0CDAED, 4);
    set(page + 20, 2, 4);
    set(page + 24, PAGE, 4);
    set(page + 32, root, 8);
    set(page + 48, UINT64_MAX, 8);
    set(page + 56, file.pages, 8);
    set(page + 64, transaction, 8);
    for (size_t i = 16; i < 72; i++)
        hash = (hash ^ page[i]) * UINT64_C(0x100000001b3);
    set(page + 72, hash, 8);
}

static uint64_t write_root(const char *bucket)
{
    uint64_t branches[FAN_OUT];
    size_t count = 0;

    file.children[file.child_count++] = write_leaf();
    for (size_t at = 0; at < file.child_count; at += FAN_OUT)
        branches[count++] = write_branch(
            file.children + at, file.child_count - at < FAN_OUT ? file.child_count - at : FAN_OUT);
    file.key_root = write_branch(branches, count);

    uint64_t meta = write_leaf();
    add_bucket(bucket, file.key_root);
    add_bucket("meta", meta);
    return write_leaf();
}

static void seal(const char *bucket)
{
    uint64_t root = write_root(bucket);

    write_meta(0, root, 2);
    write_meta(1, root, 1);
}

static enum defrag_code read_bytes(const uint8_t *data, size_t size, struct dfg_question question)
{
    struct dfg_reader *reader = dfg_reader_new(&question);
    enum defrag_code code = DEFRAG_OK;

    contents = (struct dfg_contents){ 0 };
    for (size_t at = 0, piece = 33333; at < size && code == DEFRAG_OK; at += piece)
        code = dfg_reader_feed(reader, data + at, size - at < piece ? size - at : piece, &err);
    if (code == DEFRAG_OK)
        code = dfg_reader_finish(&contents, reader, &err);
    dfg_reader_free(reader);
    return code;
}

static void ask(struct dfg_question question)
{
    if (read_bytes(file.data, file.pages * PAGE, question) != DEFRAG_OK)
        fail_msg("%s", err.message);
}

static void seal_and_read(void)
{
    seal("key");
    ask((struct dfg_question){ 0 });
}

static void assert_refused(size_t size, const char *words)
{
    assert_int_equal(read_bytes(file.data, size, (struct dfg_question){ 0 }), DEFRAG_EINVAL);
    assert_says(err.message, words);
    assert_int_equal(contents.size + contents.all.keys + contents.after.compaction, 0);
}

static const char *text(const char *format, int number)
{
    static char buffers[2][512];
    static unsigned turn;
    char *out = buffers[turn++ % 2];
    const char *mark = strchr(format, '#');

    snprintf(out, sizeof(buffers[0]), "%.*s%d%s", (int)(mark - format), format, number, mark + 1);
    return out;
}

static void write_story(void)
{
    put("/a/kept", 93, 1);
    for (int version = 1; version <= 30; version++)
        put("/a/hot", 994, version);
    for (int version = 1; version <= 40; version++)
        put("/b/gone", 3, version);
    put("/b/gone", 0, 0);
    for (int version = 1; version <= 50; version++)
        put("/b/anew", 3, version);
    put("/b/anew", 0, 0);
    put("/b/anew", 3, 1);
}

TEST(a_keys_last_entry_is_live_in_either_byte_order)
{
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        begin(big_endian);
        write_story();
        seal_and_read();
        assert_int_equal(contents.all.keys, 3);
        assert_int_equal(contents.all.bytes, 100 + 1000 + 10);
        assert_int_equal(contents.all.history_bytes, 29 * 1000 + 90 * 10 + 2 * 7);
        assert_int_equal(contents.revision, file.revision);
        assert_int_equal(contents.free_bytes, 0);
        assert_string_equal(contents.history_culprit.prefix, "/a/");
        assert_int_equal(contents.rewritten_count, 1);
        assert_string_equal(contents.rewritten[0].key, "/a/hot");
        assert_int_equal(contents.rewritten[0].version, 30);
    }
}

TEST(the_later_meta_page_counts_unless_it_is_torn)
{
    begin(false);
    put("/old", 1, 1);
    uint64_t old_root = write_root("key");
    put("/new", 1, 1);
    uint64_t new_root = write_root("key");

    for (uint64_t later = 0; later < 2; later++) {
        write_meta(later, new_root, 8);
        write_meta(!later, old_root, 7);
        ask((struct dfg_question){ 0 });
        assert_int_equal(contents.all.keys, 2);
        assert_int_equal(contents.free_bytes, 4 * PAGE);
        page_at(later)[33] ^= 1;
        ask((struct dfg_question){ 0 });
        assert_int_equal(contents.all.keys, 1);
    }
    page_at(0)[33] ^= 1;
    assert_refused(file.pages * PAGE, "neither of its meta pages");
}

TEST(a_cut_file_gives_no_figures)
{
    begin(false);
    write_story();
    seal("key");
    assert_refused(0, "empty");
    for (size_t size = 80; size < file.pages * PAGE; size += 1021)
        assert_refused(size, "cut short");
}

TEST(a_damaged_file_gives_no_figures)
{
    static const struct {
        bool in_branch;
        size_t offset, size;
        uint64_t value;
        const char *words;
    } cases[] = {
        { false, 0, 8, 77, "page 2 is referred to" },        /* Its own number. */
        { false, 12, 4, 1, "page 2 is referred to" },        /* Its overflow. */
        { false, 28, 4, 1 << 30, "page 2 is referred to" },  /* A value's size. */
        { false, 16 + 4 * 16 + 7, 1, 9, "after revision" },  /* A revision. */
        { false, 16 + 4 * 16 + 18, 1, 0, "after revision" }, /* A key's length. */
        { true, 24, 8, 3, "page 3 is used twice" },
        { true, 24, 8, UINT64_MAX, "is referred to" },
        { true, 24, 8, 0, "page 0 is referred to" },
    };

    EACH_CASE (row, cases) {
        begin(false);
        write_story();
        seal("key");
        set(page_at(row->in_branch ? file.key_root - 1 : 2) + row->offset, row->value, row->size);
        assert_refused(file.pages * PAGE, row->words);
    }
    set(page_at(file.key_root) + 24, file.key_root, 8);
    assert_refused(file.pages * PAGE, "used twice");
}

TEST(a_foreign_file_is_named)
{
    begin(false);
    seal("containers");
    assert_refused(file.pages * PAGE, "not etcd's");
    begin(false);
    assert_refused(DFG_MIB, "not an etcd database");
    strcpy((char *)file.data, "SQLite format 3");
    assert_refused(PAGE, "SQLite");
}

TEST(values_may_be_larger_than_the_window)
{
    begin(false);
    for (int i = 0; i < 5; i++) {
        put(text("/big/#", i % 4), 11 * DFG_MIB, 1 + i / 4);
        put(text("/tiny/#", i), 1, 1);
    }
    seal_and_read();
    assert_int_equal(contents.all.keys, 9);
    assert_int_equal(contents.all.history_bytes, 11 * DFG_MIB + strlen("/big/0"));
}

TEST(a_stale_leaf_may_claim_live_pages)
{
    begin(false);
    put("/stale", 40 * PAGE, 9);
    write_leaf();
    file.pages = 3;
    memset(page_at(3), 0, 41 * PAGE);
    for (int i = 0; i < 200; i++)
        put(text("/live/#", i), 1000, 1);
    seal_and_read();
    assert_int_equal(contents.all.keys, 200);
    assert_int_equal(contents.free_bytes, PAGE);
    assert_int_equal(contents.prefix_count, 1);
    assert_int_equal(contents.rewritten_count, 0);
}

TEST(only_newer_releases_keep_the_last_deletions)
{
    static const struct {
        const char *version;
        bool kept;
    } cases[] = { { "3.4.33", false }, { "3.4.34", true }, { "3.5.15", false },
                  { "3.5.16", true },  { "3.6.0", true },  { NULL, true } };
    char key[3 * PAGE] = "";

    begin(false);
    memset(key, 'k', sizeof(key) - 1);
    put(key, 1, 1);
    put(key, 0, 0);
    seal("key");
    EACH_CASE (row, cases) {
        ask((struct dfg_question){ .etcd_version = row->version });
        assert_int_equal(contents.after.compaction, (row->kept ? 9 : 5) * PAGE);
    }
}

TEST(a_partial_compaction_keeps_the_last_entry_before_it)
{
    begin(false);
    for (int version = 1; version <= 10; version++)
        put("/k", 25 * PAGE - 100, version);
    seal("key");
    for (int64_t revision = 2; revision <= 12; revision++) {
        ask((struct dfg_question){ .compact_at = revision });
        assert_int_equal(contents.after.as_asked / (25 * PAGE), revision < 12 ? 12 - revision : 1);
    }
}

TEST(a_large_prefix_is_found_behind_a_crowd)
{
    begin(false);
    for (int i = 0; i < 100000; i++)
        put(text("/jobs/#/state", i), 1, 2);
    for (int i = 0; i < 4000; i++)
        put(text("/jobs/late/#", i), 1900, 3);
    put("/other/key", 1, 1);
    seal_and_read();
    assert_true(contents.crowded);
    assert_int_equal(contents.all.keys, 104001);
    assert_string_equal(contents.prefixes[0].prefix, "/jobs/");
    assert_int_equal(contents.prefixes[0].keys, 104000);
    assert_string_equal(contents.live_culprit.prefix, "/jobs/late/");
    assert_in_range(contents.live_culprit.keys, 3960, 4000);
    assert_int_equal(contents.rewritten[DFG_REWRITTEN_ROWS - 1].version, 3);
}

TEST(a_prefix_is_literal_only_if_it_selects_just_those_keys)
{
    static const struct {
        const char *key, *other, *prefix;
        bool literal;
    } cases[] = {
        { "/a/b/c/d/e/key", "/a/x", "/a/b/c/d/e/", true },
        { "job17", "task1", "job", true },
        { "job17", "jobs/1", "job", false },
        { "/\x1b[2J/key", "/b/c", "/?[2J/", false },
    };

    EACH_CASE (row, cases) {
        begin(false);
        put(row->key, 1000, 1);
        put(row->other, 1, 1);
        seal_and_read();
        assert_string_equal(contents.live_culprit.prefix, row->prefix);
        assert_int_equal(contents.live_culprit.literal, row->literal);
    }
}

/* In namespace "ns", named "a". The manager "new" has the later time. */
#define PROTOBUF(kind)                                                                             \
    "k8s\0\x0a\x0b\x0a\x02v1\x12\x05" kind "\x12\x21\x0a\x1f\x0a\x01"                              \
    "a\x1a\x02ns\x8a\x01\x09\x0a\x03new\x22\x02\x08\x09\x8a\x01\x09\x0a\x03old\x22\x02\x08\x01"
#define JSON(version, kind)                                                                        \
    "{\"apiVersion\":\"" version "\",\"data\":{\"name\":[\"}\\\\\\\"\",1]},\"kind\":\"" kind       \
    "\",\"metadata\":{\"labels\":{\"name\":\"x\"},\"managedFields\":["                             \
    "{\"fieldsV1\":{\"manager\":\"x\"},\"manager\":\"new\",\"time\":\"2025-01-01T00:00:00Z\"},"    \
    "{\"manager\":\"old\",\"time\":\"2024-12-31T23:59:59Z\"}],\"name\":\"a\",\"namespace\":"       \
    "\"ns\"}}"
#define ENCRYPTED "k8s:enc:aescbc:v1:key1:...."

TEST(kubernetes_is_known_by_its_values)
{
    const struct {
        const char *key;
        struct dfg_bytes value;
        const char *resource, *namespace_name, *writer;
    } cases[] = {
        { "/x/y/leases/ns/a", BYTES(PROTOBUF("Lease")), "leases", "ns", "new" },
        { "/kubernetes.io/services/specs/ns/a", BYTES(PROTOBUF("Servi")), "services", "ns", "new" },
        { "/x/y/example.com/widgets/ns/a", BYTES(JSON("example.com/v1", "Widget")),
          "widgets.example.com", "ns", "new" },
        { "/x/y/secrets/ns/a", BYTES(ENCRYPTED), "secrets", "ns", "" },
        { "/x/y/example.com/widgets/a", BYTES(ENCRYPTED), "widgets.example.com", "", "" },
        { "/x/y/minions/a", BYTES(ENCRYPTED), "nodes", "", "" },
        { "/manifests/web.json", BYTES(JSON("v1", "Pod")), "", "", "" },
    };

    EACH_CASE (row, cases) {
        begin(false);
        put("/x/y/namespaces/ns", 0, 1);
        write_entry(row->key, row->value, 1);
        write_entry(row->key, row->value, 2);
        seal_and_read();
        assert_int_equal(contents.kubernetes, *row->resource != '\0');
        assert_string_equal(contents.history_culprit.resource, row->resource);
        assert_string_equal(contents.history_culprit.namespace_name, row->namespace_name);
        assert_string_equal(contents.history_culprit.writer, row->writer);
    }
}

TEST(only_kubernetes_own_events_are_events)
{
    const struct {
        const char *key;
        struct dfg_bytes value;
        bool leased;
        const char *prefix;
    } cases[] = {
        { "/registry/events/ns/a", BYTES(PROTOBUF("Event")), false, "/registry/events/" },
        { "/events/events/events/a", BYTES(PROTOBUF("Event")), true, "/events/events/" },
        { "/t/events/ns/a", BYTES(JSON("v1", "Event")), true, "/t/events/" },
        { "/t/events/ns/a", BYTES(ENCRYPTED), true, "/t/events/" },
        { "/t/example.com/events/ns/a", BYTES(ENCRYPTED), false, "" },
        { "/t/example.com/events/ns/a", BYTES(JSON("example.com/v1", "Event")), true, "" },
        { "/t/events/ns/a", BYTES(PROTOBUF("Lease")), true, "" },
        { "/t/events/ns/a", BYTES("an application's"), true, "" },
        { "/t/secrets/events/a", BYTES(ENCRYPTED), true, "" },
        { "/backup/ns/a", BYTES(PROTOBUF("Event")), true, "" },
    };

    EACH_CASE (row, cases) {
        struct dfg_entry entry = { .key = { (const uint8_t *)row->key, strlen(row->key) },
                                   .value = row->value,
                                   .leased = row->leased };

        if (!dfg_bytes_are(dfg_stored_object_of(&entry).event_prefix, row->prefix))
            fail_msg("case %td", row - cases);
    }
}

TEST(events_are_summed_over_api_servers)
{
    begin(false);
    for (int i = 0; i < 300; i++) {
        write_entry(text("/one/events/loud/#", i), BYTES(PROTOBUF("Event")), 1);
        write_entry(text("/two/events/loud/#", i % 100), BYTES(PROTOBUF("Event")), 1 + i / 100);
        write_entry(text("/two/events/quiet/#", i), BYTES(PROTOBUF("Event")), 1);
    }
    put("/two/events/quiet/0/note", 1, 1);
    seal("key");
    ask((struct dfg_question){ .delete_events = "quiet" });
    assert_int_equal(contents.events.keys, 700);
    assert_int_equal(contents.asked_events, 300);
    assert_int_equal(contents.events_culprit.keys, 400);
    assert_string_equal(contents.events_culprit.prefix, "/one/events/loud/");
    assert_string_equal(contents.events_culprit.writer, "new");
    assert_string_equal(contents.lasting_culprit.prefix, "/two/events/quiet/0/");
    assert_int_equal(contents.event_prefix_count, 2);
    assert_string_equal(contents.event_prefixes[0].prefix, "/two/events/");
    assert_true(contents.event_prefixes[0].mixed);
    assert_true(contents.after.all_events < contents.after.largest_events);
    assert_true(contents.after.largest_events < contents.after.as_asked);
    assert_true(contents.after.as_asked < contents.after.compaction);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_keys_last_entry_is_live_in_either_byte_order),
        cmocka_unit_test(the_later_meta_page_counts_unless_it_is_torn),
        cmocka_unit_test(a_cut_file_gives_no_figures),
        cmocka_unit_test(a_damaged_file_gives_no_figures),
        cmocka_unit_test(a_foreign_file_is_named),
        cmocka_unit_test(values_may_be_larger_than_the_window),
        cmocka_unit_test(a_stale_leaf_may_claim_live_pages),
        cmocka_unit_test(only_newer_releases_keep_the_last_deletions),
        cmocka_unit_test(a_partial_compaction_keeps_the_last_entry_before_it),
        cmocka_unit_test(a_large_prefix_is_found_behind_a_crowd),
        cmocka_unit_test(a_prefix_is_literal_only_if_it_selects_just_those_keys),
        cmocka_unit_test(kubernetes_is_known_by_its_values),
        cmocka_unit_test(only_kubernetes_own_events_are_events),
        cmocka_unit_test(events_are_summed_over_api_servers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
