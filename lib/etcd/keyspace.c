/* Finds the compaction revision, and reads the keys page by page. */
#include "etcd/keyspace.h"

#include "core/order.h"
#include "core/pager.h"
#include "etcd/members.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* etcd limits a page by keys, not bytes, and holds several copies of it before it sends any. Small
 * values say nothing of the next ones, and keys_only loads the values too before 3.7. So a page has
 * no more keys than would be safe if each value were as large as etcd allows by default, 1.5 MiB.
 */
#define SAFE_PAGE_BYTES (24 * DFG_MIB)
#define SAFE_PAGE_KEYS 16
/* For a store that is no larger than one safe page. */
#define SMALL_STORE_PAGE_KEYS 512
/* Within those limits we aim at this size, for slow links and for members that allow more. */
#define USUAL_PAGE_BYTES (4 * DFG_MIB)
#define FIRST_PAGE_KEYS 8
/* The gateway's base64 adds a third. */
#define MAX_PAGE_REPLY (SAFE_PAGE_BYTES * 3 / 2)

/* An empty end means the end of the keyspace. */
static Dfg__RangeRequest range_of(ProtobufCBinaryData from, ProtobufCBinaryData end)
{
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    request.key = from;
    request.range_end = end.len ? end : DFG_BYTES("\0");
    request.serializable = true;
    return request;
}

/* The caller drops the call. */
static const Dfg__Range *read_range(struct dfg_call *call, struct dfg_session *session,
                                    const struct dfg_member *reader,
                                    const Dfg__RangeRequest *request)
{
    *call = dfg_call_to(session, reader->url, DFG_RPC_RANGE, request);
    if (!request->count_only)
        call->max_reply = MAX_PAGE_REPLY;
    dfg_call_start(session, call);
    dfg_await(session, call, 1, DFG_CANCEL_GRACEFUL);
    return call->reply;
}

static enum dfg_fault read_at(struct dfg_session *session, const struct dfg_member *reader,
                              int64_t revision)
{
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;
    struct dfg_call call;

    request.key = DFG_BYTES(DFG_LOCK_KEY);
    request.serializable = request.count_only = true;
    request.revision = revision;
    read_range(&call, session, reader, &request);
    dfg_call_drop(session, &call);
    return call.fault;
}

bool dfg_keyspace_keeps(struct dfg_session *session, int64_t revision)
{
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);

    return reader && read_at(session, reader, revision) == DFG_FAULT_NONE;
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
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);

    if (!reader || !find_floor(&out->floor, session, reader))
        return false;
    out->kept = reader->seen.revision > out->floor ? reader->seen.revision - out->floor : 0;
    out->keys = DFG_UNKNOWN;
    return true;
}

int64_t dfg_keyspace_count(struct dfg_session *session)
{
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);
    Dfg__RangeRequest request = range_of(DFG_BYTES("\0"), DFG_BYTES(""));
    struct dfg_call call;

    if (!reader)
        return DFG_UNKNOWN;
    request.count_only = true;

    const Dfg__Range *range = read_range(&call, session, reader, &request);
    int64_t count = range && range->count >= 0 ? range->count : DFG_UNKNOWN;
    dfg_call_drop(session, &call);
    return count;
}

/* Marks each revision that last modified a live key. An unmarked one was overwritten or deleted. */
struct origins {
    unsigned char *seen; /* A bit for each revision that is kept. NULL if we are not counting. */
    int64_t count;
    bool overwritten;
};

static void note_origin(struct origins *origins, const struct dfg_history *history,
                        const Dfg__KeyValue *pair)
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

/* A scan in progress. */
struct reading {
    struct dfg_scan *scan;
    const struct dfg_member *reader;
    struct dfg_pager pager;
    struct origins origins;
    int64_t limit; /* Of keys in the next page. */
};

static void adjust_limit(struct reading *reading, int64_t page_keys, int64_t page_bytes)
{
    int64_t in_use = dfg_member_in_use(reading->reader);
    int64_t most = in_use > 0 && in_use <= SAFE_PAGE_BYTES ? SMALL_STORE_PAGE_KEYS : SAFE_PAGE_KEYS;

    if (page_bytes > USUAL_PAGE_BYTES)
        reading->limit = page_keys * USUAL_PAGE_BYTES / page_bytes;
    else if (page_bytes < USUAL_PAGE_BYTES / 2 && page_keys == reading->limit)
        reading->limit *= 2;
    if (reading->limit > most)
        reading->limit = most;
    if (reading->limit < 1)
        reading->limit = 1;
}

static enum defrag_code add_page(struct reading *reading, const Dfg__Range *page,
                                 struct defrag_error *err)
{
    struct dfg_scan *scan = reading->scan;
    int64_t bytes_before = scan->bytes;

    for (size_t i = 0; i < page->n_kvs; i++) {
        const Dfg__KeyValue *pair = page->kvs[i];
        int64_t bytes = (int64_t)(pair->key.len + pair->value.len);

        if (!dfg_pager_expects(&reading->pager, pair->key.data, pair->key.len))
            return dfg_fail(
                err, DEFRAG_EFAILED,
                "cannot read the keys from %s: it sent one out of order or out of range",
                reading->reader->name);
        if (!dfg_pager_add(&reading->pager, pair->key.data, pair->key.len))
            return dfg_fail_memory(err);
        note_origin(&reading->origins, scan->history, pair);
        if (scan->tally)
            dfg_prefixes_add(scan->tally, (const char *)pair->key.data, pair->key.len, bytes);
        if (scan->rewritten)
            dfg_rewritten_add(scan->rewritten, (const char *)pair->key.data, pair->key.len,
                              pair->version, bytes);
        scan->keys++;
        scan->bytes += bytes;
    }
    dfg_pager_turn(&reading->pager, page->more, page->count);
    scan->complete = reading->pager.done;
    adjust_limit(reading, (int64_t)page->n_kvs, scan->bytes - bytes_before);
    return DEFRAG_OK;
}

static enum defrag_code read_page(struct reading *reading, struct dfg_session *session,
                                  struct defrag_error *err)
{
    const struct dfg_pager *pager = &reading->pager;
    Dfg__RangeRequest request =
        range_of((ProtobufCBinaryData){ pager->from.length, pager->from.data },
                 (ProtobufCBinaryData){ pager->end.length, pager->end.data });
    enum defrag_code code = DEFRAG_OK;
    struct dfg_call call;

    request.limit = reading->limit;

    const Dfg__Range *page = read_range(&call, session, reading->reader, &request);
    bool too_much = call.fault == DFG_FAULT_TOO_BIG || call.fault == DFG_FAULT_TIMEOUT;
    if (page)
        code = add_page(reading, page, err);
    else if (too_much && reading->limit > 1)
        reading->limit = (reading->limit + 7) / 8;
    else if (call.fault == DFG_FAULT_FORBIDDEN)
        code = dfg_fail_access(err, session, &call);
    else
        code = dfg_fail(err, DEFRAG_EFAILED, "cannot read the keys from %s: %s",
                        reading->reader->name, call.cause);
    dfg_call_drop(session, &call);
    return code;
}

enum defrag_code dfg_keyspace_scan(struct dfg_scan *scan, struct dfg_session *session,
                                   struct defrag_error *err)
{
    struct reading reading = { .scan = scan,
                               .reader = dfg_first_healthy_voter(session->cluster),
                               .limit = FIRST_PAGE_KEYS };
    struct origins *origins = &reading.origins;
    enum defrag_code code = DEFRAG_OK;

    if (!reading.reader)
        return dfg_fail(err, DEFRAG_EDEFERRED, "no member is healthy enough to read the keys from");
    if (!dfg_pager_start(&reading.pager, scan->prefix, scan->prefix ? strlen(scan->prefix) : 0))
        code = dfg_fail_memory(err);
    if (scan->history && scan->history->kept <= scan->history->keys)
        origins->seen = calloc((size_t)(scan->history->kept / CHAR_BIT) + 1, 1);
    dfg_begin(session, reading.reader, 0, "reading the keys");
    while (code == DEFRAG_OK && !scan->complete && scan->bytes <= scan->max_bytes &&
           dfg_uptime(session) - session->activity.since < scan->max_ms) {
        code = read_page(&reading, session, err);
        dfg_format(session->activity.text, sizeof(session->activity.text),
                   "reading the keys: %lld so far, %s", (long long)scan->keys,
                   DFG_SIZE(scan->bytes));
    }
    scan->only_created = scan->history && origins->seen && origins->count == scan->history->kept &&
                         !origins->overwritten;
    free(origins->seen);
    dfg_pager_release(&reading.pager);
    return code;
}
