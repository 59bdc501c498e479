#include "etcd/keyspace.h"

#include "etcd/members.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* etcd bounds a page by keys, not bytes, so the limit follows the sizes that we have seen. */
#define PAGE_BYTES (4 * DFG_MIB)
#define FIRST_PAGE_KEYS 8
#define MAX_PAGE_KEYS 512

static const struct dfg_member *choose_reader(const struct dfg_cluster *cluster)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];

    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < cluster->count; i++)
        if (order[i]->seen.health == DFG_HEALTHY && !order[i]->learner)
            return order[i];
    return NULL;
}

static Pb__RangeRequest all_keys(void)
{
    Pb__RangeRequest request = PB__RANGE_REQUEST__INIT;

    request.key = request.range_end = DFG_BYTES("\0");
    request.serializable = true;
    return request;
}

/* The caller drops the call. */
static const Pb__Range *read_range(struct dfg_call *call, struct dfg_session *session,
                                   const struct dfg_member *reader, const Pb__RangeRequest *request)
{
    *call = dfg_call_to(session, reader->url, DFG_RPC_RANGE, request);
    dfg_call_start(session, call);
    dfg_await(session, call, 1, DFG_FINISH_UP);
    return call->reply;
}

static enum dfg_fault read_at(struct dfg_session *session, const struct dfg_member *reader,
                              int64_t revision)
{
    Pb__RangeRequest request = PB__RANGE_REQUEST__INIT;
    struct dfg_call call;

    request.key = DFG_BYTES(DFG_LOCK_KEY);
    request.serializable = request.count_only = true;
    request.revision = revision;
    read_range(&call, session, reader, &request);
    dfg_call_drop(session, &call);
    return call.fault;
}

/* etcd tells its compaction revision only by refusing to read below it. */
static bool find_floor(int64_t *floor, struct dfg_session *session, const struct dfg_member *reader)
{
    int64_t low = 1;
    int64_t high = reader->seen.revision;

    for (int64_t trial = 1; low < high; trial = low + (high - low) / 2) {
        enum dfg_fault fault = read_at(session, reader, trial);

        if (fault == DFG_FAULT_COMPACTED)
            low = trial + 1;
        else if (!fault)
            high = trial;
        else
            return false;
    }
    *floor = low;
    return true;
}

bool dfg_keyspace_history(struct dfg_history *out, struct dfg_session *session)
{
    const struct dfg_member *reader = choose_reader(session->cluster);
    Pb__RangeRequest request = all_keys();
    struct dfg_call call;

    if (!reader || !find_floor(&out->floor, session, reader))
        return false;
    out->kept = reader->seen.revision > out->floor ? reader->seen.revision - out->floor : 0;
    request.count_only = true;

    const Pb__Range *range = read_range(&call, session, reader, &request);
    out->keys = range && range->count > 0 ? range->count : 0;
    dfg_call_drop(session, &call);
    return !call.fault;
}

/* The revisions that a key is known to stem from. One that no key stems from has lost its work. */
struct origins {
    unsigned char *seen; /* A bit for each revision that is kept. NULL if we are not counting. */
    int64_t count;
    bool overwritten;
};

static void note_origin(struct origins *origins, const struct dfg_history *history,
                        const Pb__KeyValue *pair)
{
    if (!origins->seen || pair->mod_revision <= history->floor ||
        pair->mod_revision - history->floor > history->kept)
        return;

    int64_t index = pair->mod_revision - history->floor - 1;
    unsigned char bit = (unsigned char)(1U << index % CHAR_BIT);
    origins->count += !(origins->seen[index / CHAR_BIT] & bit);
    origins->seen[index / CHAR_BIT] |= bit;
    origins->overwritten |= pair->version > 1;
}

static int64_t add_page(struct dfg_scan *scan, struct origins *origins, const Pb__Range *page)
{
    int64_t page_bytes = 0;

    for (size_t i = 0; i < page->n_kvs; i++) {
        const Pb__KeyValue *pair = page->kvs[i];
        int64_t bytes = (int64_t)(pair->key.len + pair->value.len);

        page_bytes += bytes;
        note_origin(origins, scan->history, pair);
        if (scan->tally && pair->key.len > 0)
            dfg_prefixes_add(scan->tally, (const char *)pair->key.data, pair->key.len, bytes);
    }
    scan->keys += (int64_t)page->n_kvs;
    scan->bytes += page_bytes;
    scan->complete = !page->more || page->n_kvs == 0;
    return page_bytes;
}

/* Moves the request past the page. Its key is then ours to free. */
static bool turn_page(Pb__RangeRequest *request, uint8_t **owned, const Pb__Range *page,
                      int64_t page_bytes)
{
    ProtobufCBinaryData last = page->kvs[page->n_kvs - 1]->key;

    free(*owned);
    *owned = calloc(1, last.len + 1);
    if (*owned && last.len > 0)
        memcpy(*owned, last.data, last.len);
    request->key = (ProtobufCBinaryData){ last.len + 1, *owned };
    if (page_bytes < PAGE_BYTES / 2 && request->limit < MAX_PAGE_KEYS)
        request->limit *= 2;
    else if (page_bytes > PAGE_BYTES && request->limit > 1)
        request->limit /= 2;
    return *owned != NULL;
}

enum defrag_code dfg_keyspace_scan(struct dfg_scan *scan, struct dfg_session *session,
                                   struct defrag_error *err)
{
    const struct dfg_member *reader = choose_reader(session->cluster);
    Pb__RangeRequest request = all_keys();
    enum defrag_code code = DEFRAG_OK;
    uint8_t *next_key = NULL;
    struct origins origins = { 0 };

    if (!reader)
        return dfg_fail(err, DEFRAG_EDEFERRED, "no member is healthy enough to read the keys from");
    if (scan->history && scan->history->kept <= scan->history->keys)
        origins.seen = calloc((size_t)(scan->history->kept / CHAR_BIT) + 1, 1);
    request.limit = FIRST_PAGE_KEYS;
    dfg_begin(session, reader, 0, "reading the keys");
    while (code == DEFRAG_OK && !scan->complete && scan->bytes <= scan->max_bytes &&
           dfg_uptime(session) - session->activity.since < scan->max_ms) {
        struct dfg_call call;
        const Pb__Range *page = read_range(&call, session, reader, &request);
        int64_t page_bytes = page ? add_page(scan, &origins, page) : 0;
        bool too_much = call.fault == DFG_FAULT_TOO_BIG || call.fault == DFG_FAULT_TIMEOUT;

        if (page && !scan->complete && !turn_page(&request, &next_key, page, page_bytes))
            code = dfg_fail_memory(err);
        else if (too_much && request.limit > 1)
            request.limit = (request.limit + 7) / 8;
        else if (call.fault == DFG_FAULT_FORBIDDEN)
            code = dfg_fail_access(err, session, &call);
        else if (!page)
            code = dfg_fail(err, DEFRAG_EFAILED, "cannot read the keys from %s: %s", reader->name,
                            call.cause);
        dfg_call_drop(session, &call);
        dfg_format(session->activity.text, sizeof(session->activity.text),
                   "reading the keys: %lld so far, %s", (long long)scan->keys,
                   DFG_SIZE(scan->bytes));
    }
    scan->only_created =
        origins.seen && origins.count == scan->history->kept && !origins.overwritten;
    free(origins.seen);
    free(next_key);
    return code;
}
