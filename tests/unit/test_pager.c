/* Reads seeded keyspaces of many shapes from a model of etcd's Range, and adds up what it costs. */
#include "unit.h"

#include "core/pager.h"

#define MAX_KEY 400
#define PAGE 16

struct store {
    struct dfg_key *keys;
    size_t count;
};

struct cost {
    size_t calls, counted;
};

/* Writes key number i, and returns its length. */
typedef int shape(char *key, size_t i);

static unsigned short seed[3];

static size_t draw(size_t below)
{
    return (size_t)nrand48(seed) % below;
}

static int flat_folder(char *key, size_t i)
{
    return sprintf(key, "/jobs/%08zu", i);
}

static int unpadded_numbers(char *key, size_t i)
{
    return sprintf(key, "%zu", i);
}

static int long_shared_prefix(char *key, size_t i)
{
    return sprintf(key, "/%0300d/%zx", 0, i);
}

static int long_prefix_in_each_folder(char *key, size_t i)
{
    return sprintf(key, "/%zu/%0300d/%zu", i / 700, 0, i);
}

static int long_prefix_in_small_folders(char *key, size_t i)
{
    return sprintf(key, "/%zu/%0100d/%zu", i / 20, 0, i);
}

static int random_bytes(char *key, size_t i)
{
    int length = 1 + (int)(i % 24);

    for (int at = 0; at < length; at++)
        key[at] = (char)draw(256);
    return length;
}

static int extreme_bytes(char *key, size_t i)
{
    int length = 1 + (int)(i % 24);

    for (int at = 0; at < length; at++)
        key[at] = "\x00\x01\xfe\xff"[draw(4)];
    return length;
}

static int sparse_bytes(char *key, size_t i)
{
    (void)i;
    for (int at = 0; at < 8; at++)
        key[at] = (char)(draw(64) * 4);
    return 8;
}

static int kubernetes(char *key, size_t i)
{
    static const char *const kinds[] = { "events", "events", "pods", "example.com/widgets" };
    size_t owner = draw(1 + draw(5000));

    return sprintf(key, "/registry/%s/team-%zu/%.*s-%zx.%zx", kinds[i % 4], owner % 37,
                   (int)(5 + owner % 30), "checkout-frontend-canary-deployment",
                   owner * 2654435761U, draw(1 << 30));
}

static const struct {
    const char *name;
    shape *make;
} shapes[] = {
    { "one flat folder", flat_folder },
    { "unpadded numbers", unpadded_numbers },
    { "a long shared prefix", long_shared_prefix },
    { "a long prefix in each folder", long_prefix_in_each_folder },
    { "a long prefix in small folders", long_prefix_in_small_folders },
    { "random bytes", random_bytes },
    { "the lowest and highest bytes", extreme_bytes },
    { "every fourth byte value", sparse_bytes },
    { "Kubernetes", kubernetes },
};

static int in_order(const void *first, const void *second)
{
    const struct dfg_key *a = first;
    const struct dfg_key *b = second;
    int order = memcmp(a->data, b->data, a->length < b->length ? a->length : b->length);

    return order ? order : (int)a->length - (int)b->length;
}

static struct store make_store(shape *make, size_t count)
{
    struct store store = { calloc(count + 1, sizeof(*store.keys)), 0 };
    char key[MAX_KEY];

    for (size_t i = 0; i < count; i++) {
        size_t length = (size_t)make(key, i);

        store.keys[i] = (struct dfg_key){ memcpy(malloc(length), key, length), length };
    }
    qsort(store.keys, count, sizeof(*store.keys), in_order);
    for (size_t i = 0; i < count; i++)
        if (store.count > 0 && in_order(&store.keys[store.count - 1], &store.keys[i]) == 0)
            free(store.keys[i].data);
        else
            store.keys[store.count++] = store.keys[i];
    return store;
}

static void free_store(struct store *store)
{
    for (size_t i = 0; i < store->count; i++)
        free(store->keys[i].data);
    free(store->keys);
}

static size_t keys_before(const struct store *store, const struct dfg_key *key)
{
    size_t low = 0;

    for (size_t high = store->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (in_order(&store->keys[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_prefix(const struct store *store, size_t index, const struct dfg_key *prefix)
{
    return index < store->count && store->keys[index].length >= prefix->length &&
           memcmp(store->keys[index].data, prefix->data, prefix->length) == 0;
}

/* Fails unless each key with the prefix is read once and in order, and no other. */
static struct cost read_all(const struct store *store, struct dfg_key prefix, size_t limit)
{
    size_t next = keys_before(store, &prefix);
    struct cost cost = { 0 };
    struct dfg_pager pager;

    assert_true(dfg_pager_start(&pager, prefix.data, prefix.length));
    while (!pager.done) {
        size_t end = pager.end.length ? keys_before(store, &pager.end) : store->count;

        assert_true(pager.from.length > 0 && end >= next);
        assert_int_equal(keys_before(store, &pager.from), next);

        size_t count = end - next;
        for (size_t i = 0; i < count && i < limit; i++, next++) {
            const struct dfg_key *key = &store->keys[next];

            assert_true(has_prefix(store, next, &prefix));
            assert_true(dfg_pager_expects(&pager, key->data, key->length));
            assert_true(dfg_pager_add(&pager, key->data, key->length));
        }
        dfg_pager_turn(&pager, count > limit, (int64_t)count);
        cost.counted += count;
        assert_true(++cost.calls < 100 + store->count * 10);
    }
    assert_false(has_prefix(store, next, &prefix));
    dfg_pager_release(&pager);
    return cost;
}

TEST(every_key_under_a_prefix_is_read_once)
{
    for (unsigned short round = 0; round < 400; round++) {
        seed[0] = seed[1] = seed[2] = round;

        struct store store = make_store(shapes[round % DFG_COUNT(shapes)].make, 1 + draw(1500));
        struct dfg_key prefix = store.keys[draw(store.count)];
        prefix.length = draw(2) ? 0 : draw(prefix.length + 1);
        read_all(&store, prefix, 1 + draw(PAGE));
        free_store(&store);
    }
}

/* Paging to the end would count each of 200,000 keys 6,250 times. */
TEST(the_cost_of_a_key_stays_low_as_the_store_grows)
{
    EACH_CASE (row, shapes) {
        for (size_t count = 2000; count <= 200000; count *= 10) {
            struct store store = make_store(row->make, count);
            struct cost cost = read_all(&store, (struct dfg_key){ (uint8_t *)"", 0 }, PAGE);

            if (cost.calls > 3 * store.count / PAGE || cost.counted > 80 * store.count)
                fail_msg("%s: %zu keys took %zu calls, which counted %zu", row->name, store.count,
                         cost.calls, cost.counted);
            free_store(&store);
        }
    }
}

TEST(an_empty_range_takes_one_call)
{
    struct store store = make_store(flat_folder, 100);

    assert_int_equal(read_all(&store, (struct dfg_key){ (uint8_t *)"/a", 2 }, PAGE).calls, 1);
    assert_int_equal(read_all(&store, (struct dfg_key){ (uint8_t *)"\xff", 1 }, PAGE).calls, 1);
    free_store(&store);
}

TEST(a_key_out_of_order_or_out_of_range_is_not_expected)
{
    static const char *const wrong[] = { "", "/", "/a/", "/a/l", "/a/m", "/a0", "/b" };
    struct dfg_pager pager;

    assert_true(dfg_pager_start(&pager, "/a/", 3));
    assert_true(dfg_pager_add(&pager, (const uint8_t *)"/a/m", 4));
    EACH_CASE (key, wrong)
        if (dfg_pager_expects(&pager, (const uint8_t *)*key, strlen(*key)))
            fail_msg("\"%s\" is expected", *key);
    dfg_pager_release(&pager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_under_a_prefix_is_read_once),
        cmocka_unit_test(the_cost_of_a_key_stays_low_as_the_store_grows),
        cmocka_unit_test(an_empty_range_takes_one_call),
        cmocka_unit_test(a_key_out_of_order_or_out_of_range_is_not_expected),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
