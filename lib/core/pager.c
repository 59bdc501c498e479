/* Narrows and widens the range of keys for each read. */
#include "core/pager.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Smaller windows take more calls, and larger ones more counting. */
#define MAX_WINDOW_PAGES 32

static int compare(const uint8_t *key, size_t length, const struct dfg_key *other)
{
    int order = memcmp(key, other->data, length < other->length ? length : other->length);

    return order ? order : (length > other->length) - (length < other->length);
}

static bool bit_at(const uint8_t *key, size_t bit)
{
    return key[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1;
}

static size_t shared_bits(const uint8_t *key, size_t length, const struct dfg_key *other)
{
    size_t shorter = length < other->length ? length : other->length;
    size_t byte = 0;

    while (byte < shorter && key[byte] == other->data[byte])
        byte++;

    size_t bits = byte * CHAR_BIT;
    while (byte < shorter && bit_at(key, bits) == bit_at(other->data, bits))
        bits++;
    return bits;
}

/* Makes room for a key of this length, and for the zero byte that makes the key after it. */
static bool reserve(struct dfg_pager *pager, size_t length)
{
    uint8_t **buffers[] = { &pager->from.data, &pager->end.data, &pager->last.data, &pager->forks };

    if (length < pager->capacity)
        return true;
    for (size_t i = 0; i < sizeof(buffers) / sizeof(buffers[0]); i++) {
        uint8_t *grown = realloc(*buffers[i], length + 1);

        if (!grown)
            return false;
        memset(grown + pager->capacity, 0, length + 1 - pager->capacity);
        *buffers[i] = grown;
    }
    pager->capacity = length + 1;
    return true;
}

static void assign(struct dfg_key *to, const void *key, size_t length)
{
    if (length > 0)
        memcpy(to->data, key, length);
    to->length = length;
}

/* Ends the range after every key that shares this many bits with the last one. */
static void set_window(struct dfg_pager *pager, size_t bits)
{
    struct dfg_key *end = &pager->end;

    pager->window_bits = bits;
    assign(end, pager->last.data, (bits + CHAR_BIT - 1) / CHAR_BIT);
    if (bits % CHAR_BIT)
        end->data[end->length - 1] |= UINT8_MAX >> bits % CHAR_BIT;
    while (end->length > 0 && end->data[end->length - 1] == UINT8_MAX)
        end->length--;
    if (end->length > 0)
        end->data[end->length - 1]++;
}

/* Keys tend to fork where earlier ones did, or a byte sooner, as a counter does when it carries.
 * Trying every bit would cost a call for each bit of a long shared prefix. After an empty window we
 * go by whole bytes, since text leaves most values of a byte unused. */
static bool is_worth_a_call(const struct dfg_pager *pager, size_t bits)
{
    size_t byte = bits / CHAR_BIT;
    bool near_fork = pager->forks[byte] || pager->forks[byte + 1];

    if (bits % CHAR_BIT)
        return near_fork && pager->page_keys > 0;
    return near_fork || (byte > 0 && pager->forks[byte - 1]);
}

/* Moves on to the next window. Only giving up a bit that is 0 lets later keys in. */
static void widen(struct dfg_pager *pager)
{
    size_t bits = pager->window_bits;
    bool grew = false;

    while (bits > pager->prefix_bits && !(grew && is_worth_a_call(pager, bits)))
        grew |= !bit_at(pager->last.data, --bits);
    pager->done = !grew;
    assign(&pager->from, pager->end.data, pager->end.length);
    set_window(pager, bits);
}

bool dfg_pager_start(struct dfg_pager *pager, const void *prefix, size_t length)
{
    *pager = (struct dfg_pager){ .prefix_bits = length * CHAR_BIT };
    if (!reserve(pager, length))
        return false;
    assign(&pager->last, prefix, length);
    /* etcd has no empty key, and takes none as the start of a range. */
    assign(&pager->from, length ? prefix : "\0", length ? length : 1);
    set_window(pager, pager->prefix_bits);
    return true;
}

void dfg_pager_release(struct dfg_pager *pager)
{
    free(pager->from.data);
    free(pager->end.data);
    free(pager->last.data);
    free(pager->forks);
    *pager = (struct dfg_pager){ 0 };
}

bool dfg_pager_expects(const struct dfg_pager *pager, const uint8_t *key, size_t length)
{
    return length > 0 && compare(key, length, &pager->from) >= 0 &&
           (pager->end.length == 0 || compare(key, length, &pager->end) < 0);
}

bool dfg_pager_add(struct dfg_pager *pager, const uint8_t *key, size_t length)
{
    if (!reserve(pager, length))
        return false;

    size_t bits = shared_bits(key, length, &pager->last);
    size_t fork = bits / CHAR_BIT;
    memset(pager->forks + fork, 0, pager->last.length + 1 - fork);
    pager->forks[fork] = true;
    if (pager->page_keys++ == 0)
        pager->page_bits = length * CHAR_BIT;
    else if (bits < pager->page_bits)
        pager->page_bits = bits;
    assign(&pager->last, key, length);
    assign(&pager->from, key, length);
    pager->from.data[pager->from.length++] = 0;
    return true;
}

void dfg_pager_turn(struct dfg_pager *pager, bool more, int64_t count)
{
    if (!more || pager->page_keys == 0)
        widen(pager);
    else if (count > pager->page_keys * MAX_WINDOW_PAGES)
        set_window(pager, pager->page_bits);
    pager->page_keys = 0;
}
