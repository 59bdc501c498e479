/* The steps that only a read-only cluster gets: deleting Events, and disarming NOSPACE. */
#include "contents/objects.h"
#include "sweep/steps.h"

#include <stdio.h>
#include <string.h>

/* The step that deletes Kubernetes Events, in ranges that etcd applies in a moment each.
 *
 * etcd counts all keys up to a range's end for each page of it, and reads each key's value, so
 * paging through millions of Events would take minutes. The ranges come from halving instead. */

/* About 50 ms of a member's time. */
#define BATCH_KEYS 5000
/* Where values must be read. Each may have 1.5 MiB, and a third more as JSON. */
#define PAGE_KEYS 16
#define MAX_PAGE_REPLY (64 * DFG_MIB)
#define MAX_KEY (DFG_MAX_EVENT_KEY + 1)

struct key {
    uint8_t data[MAX_KEY + 1];
    size_t len;
};

struct deletion {
    struct dfg_state *state;
    const struct dfg_member *member;
    const struct dfg_event_prefix *prefix;
    struct dfg_call call; /* The last one, with its reply or its fault. */
    bool interrupted;
};

/* The keys from `first` to the end that is its first `depth` bytes and then `end_byte`. */
struct span {
    struct key first;
    size_t depth;
    unsigned end_byte; /* Up to 256, which takes in all keys with those bytes. */
    int64_t count;
};

static ProtobufCBinaryData bytes_of(const struct key *key)
{
    return (ProtobufCBinaryData){ key->len, (uint8_t *)key->data };
}

/* A longer key is cut, which leaves a bound below it. */
static struct key key_of(ProtobufCBinaryData bytes)
{
    struct key key = { .len = bytes.len < MAX_KEY ? bytes.len : MAX_KEY };

    memcpy(key.data, bytes.data, key.len);
    return key;
}

static struct key just_after(struct key key)
{
    key.data[key.len++] = 0;
    return key;
}

static struct key bound(struct key key, size_t depth, unsigned byte)
{
    /* The carry stops at the prefix's last slash. */
    while (byte > UINT8_MAX)
        byte = key.data[--depth] + 1U;
    key.data[depth] = (uint8_t)byte;
    key.len = depth + 1;
    return key;
}

/* Returns the reply, which lasts until the next call, or NULL. A call that has begun is awaited,
 * so that the report has all that was deleted. */
static const void *ask(struct deletion *deletion, enum dfg_rpc rpc, const void *request)
{
    struct dfg_session *session = &deletion->state->session;

    dfg_call_drop(session, &deletion->call);
    deletion->interrupted =
        dfg_session_must_stop(session, DFG_CANCEL_GRACEFUL) || dfg_time_left(deletion->state) < 0;
    if (deletion->interrupted)
        return NULL;
    deletion->call = dfg_call_to(session, deletion->member->url, rpc, request);
    deletion->call.max_reply = MAX_PAGE_REPLY;
    dfg_call_start(session, &deletion->call);
    dfg_await(session, &deletion->call, 1, DFG_CANCEL_IMMEDIATE);
    return deletion->call.reply;
}

/* Fills in the count, and the first key if there is one. */
static bool measure(struct span *span, struct deletion *deletion, struct key from, struct key to)
{
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    request.key = bytes_of(&from);
    request.range_end = bytes_of(&to);
    request.limit = 1;
    request.keys_only = true;

    const Dfg__Range *range = ask(deletion, DFG_RPC_RANGE, &request);
    if (!range)
        return false;
    span->count = range->n_kvs > 0 ? range->count : 0;
    if (span->count > 0)
        span->first = key_of(range->kvs[0]->key);
    return true;
}

static void show_progress(struct dfg_state *state)
{
    int64_t since = state->session.activity.since;

    dfg_begin(&state->session, NULL, 0, "deleting Events: %lld of %lld",
              (long long)state->report->deleted_events,
              (long long)state->report->contents.asked_events);
    state->session.activity.since = since;
}

static bool delete_range(struct deletion *deletion, struct key from, struct key to)
{
    Dfg__DeleteRequest request = DFG__DELETE_REQUEST__INIT;
    struct dfg_state *state = deletion->state;

    request.key = bytes_of(&from);
    request.range_end = bytes_of(&to);

    const Dfg__Deleted *reply = ask(deletion, DFG_RPC_DELETE, &request);
    if (!reply)
        return false;
    if (reply->deleted > 0 && reply->deleted <= INT32_MAX)
        state->report->deleted_events += reply->deleted;
    show_progress(state);
    return true;
}

static bool is_event(const struct deletion *deletion, const Dfg__KeyValue *pair)
{
    struct dfg_entry entry = { .key = { pair->key.data, pair->key.len },
                               .value = { pair->value.data, pair->value.len },
                               .value_size = pair->value.len,
                               .leased = pair->lease != 0 };

    return dfg_bytes_are(dfg_stored_object_of(&entry).event_prefix, deletion->prefix->prefix);
}

/* Reads every value, and deletes each run of Events that has no other key in it. */
static bool delete_one_by_one(struct deletion *deletion, struct key from, struct key to)
{
    for (bool more = true; more;) {
        Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

        request.key = bytes_of(&from);
        request.range_end = bytes_of(&to);
        request.limit = PAGE_KEYS;

        const Dfg__Range *page = ask(deletion, DFG_RPC_RANGE, &request);
        if (!page || page->n_kvs == 0)
            return page != NULL;

        size_t first = 0, end;
        while (first < page->n_kvs && !is_event(deletion, page->kvs[first]))
            first++;
        for (end = first; end < page->n_kvs && is_event(deletion, page->kvs[end]);)
            end++;

        struct key last = key_of(page->kvs[end - 1]->key);
        more = page->more || end < page->n_kvs;
        /* No Event starts with the first bytes of a key that long. */
        from = last.len < MAX_KEY ? just_after(last) : bound(last, MAX_KEY, UINT8_MAX + 1);
        if (first < end && !delete_range(deletion, key_of(page->kvs[first]->key), from))
            return false;
    }
    return true;
}

static bool delete_batch(struct deletion *deletion, struct key from, struct key to)
{
    return deletion->prefix->mixed ? delete_one_by_one(deletion, from, to)
                                   : delete_range(deletion, from, to);
}

static struct key end_of(const struct span *span)
{
    return bound(span->first, span->depth, span->end_byte);
}

/* All keys of the span have one more byte in common than its depth. Finds how many they share. */
static bool deepen(struct span *span, struct deletion *deletion)
{
    size_t shared = span->depth + 1, at_most = span->first.len;
    struct span rest;

    while (shared < at_most) {
        size_t middle = (shared + at_most + 1) / 2;

        if (!measure(&rest, deletion, bound(span->first, middle, UINT8_MAX + 1), end_of(span)))
            return false;
        if (rest.count == 0)
            shared = middle;
        else
            at_most = middle - 1;
    }
    span->depth = shared;
    span->end_byte = UINT8_MAX + 1;
    return true;
}

/* Moves the keys from some middle on out of the span, into *rest. That may be none. */
static bool halve(struct span *rest, struct span *span, struct deletion *deletion)
{
    /* A key that the others all start with comes before them. */
    bool is_prefix = span->first.len == span->depth;
    unsigned middle = is_prefix ? 0 : (span->first.data[span->depth] + span->end_byte) / 2;

    *rest = (struct span){ .depth = span->depth, .end_byte = span->end_byte };
    if (!is_prefix && middle == span->first.data[span->depth])
        return deepen(span, deletion);
    if (!measure(rest, deletion, bound(span->first, span->depth, middle), end_of(span)))
        return false;
    span->end_byte = middle;
    span->count = is_prefix ? 1 : span->count - rest->count;
    return true;
}

static bool delete_span(struct deletion *deletion, struct span *span)
{
    while (span->count > BATCH_KEYS && span->depth < MAX_KEY) {
        struct span rest;

        if (!halve(&rest, span, deletion))
            return false;
        /* Only the smaller half takes a new frame, so the stack stays shallow. */
        if (rest.count > span->count) {
            struct span larger = rest;

            rest = *span;
            *span = larger;
        }
        if (rest.count > 0 && !delete_span(deletion, &rest))
            return false;
    }
    return delete_batch(deletion, span->first, end_of(span));
}

/* A compaction keeps the deletions of its own revision, so the last batch is a single key. */
static bool delete_under_prefix(struct deletion *deletion, const char *namespace_name)
{
    bool all = strcmp(namespace_name, "*") == 0;
    struct key folder;

    snprintf((char *)folder.data, sizeof(folder.data), "%s%s%s", deletion->prefix->prefix,
             all ? "" : namespace_name, all ? "" : "/");
    folder.len = strlen((char *)folder.data);

    struct span span = { .first = folder, .depth = folder.len, .end_byte = UINT8_MAX + 1 };
    if (!measure(&span, deletion, folder, end_of(&span)))
        return false;
    if (span.count == 0)
        return true;

    struct key last = span.first;
    if (!measure(&span, deletion, just_after(last), end_of(&span)))
        return false;
    return (span.count == 0 || delete_span(deletion, &span)) &&
           delete_batch(deletion, last, just_after(last));
}

static enum dfg_verdict give_up(struct deletion *deletion)
{
    struct dfg_state *state = deletion->state;
    enum dfg_fault fault = deletion->call.fault;
    bool refused = fault == DFG_FAULT_REFUSED || fault == DFG_FAULT_FORBIDDEN;

    /* The loop sees for itself that it was cancelled, or is out of time. */
    if (deletion->interrupted) {
        dfg_fail(state->why, DEFRAG_EDEFERRED, "not all Events are deleted yet");
        return DFG_RETRY;
    }
    if (deletion->call.rpc == DFG_RPC_DELETE && dfg_may_have_started(fault))
        dfg_report_warn(state->report, &state->caller,
                        "a batch of Events got no answer, so more may be deleted than are counted");
    dfg_fail(state->why, refused ? DEFRAG_EFAILED : DEFRAG_EDEFERRED,
             "cannot delete Events through %s: %s", deletion->member->name, deletion->call.cause);
    return refused ? dfg_end(state, DFG_COMPACTION_FAILED) : DFG_RETRY;
}

enum dfg_verdict dfg_delete_events(struct dfg_state *state)
{
    const struct dfg_contents *contents = &state->report->contents;
    const char *namespace_name = state->settings->delete_events;
    struct deletion deletion = { .state = state, .member = dfg_healthy_voter(&state->session, 0) };
    bool done = true;

    if (!state->report->has_contents) {
        dfg_fail(state->why, DEFRAG_EFAILED,
                 "the store could not be read, so it is not known which of its keys are Events");
        return dfg_end(state, DFG_STILL_NOSPACE);
    }
    if (strcmp(namespace_name, "*") == 0)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "deleting the Events of all namespaces");
    else
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "deleting the Events of namespace %s",
                 namespace_name);
    dfg_begin(&state->session, NULL, 0, "deleting Events");
    for (size_t i = 0; done && i < contents->event_prefix_count; i++) {
        deletion.prefix = &contents->event_prefixes[i];
        done = delete_under_prefix(&deletion, namespace_name);
    }

    enum dfg_verdict verdict = done ? DFG_NEXT : give_up(&deletion);
    dfg_call_drop(&state->session, &deletion.call);
    state->progress.events_deleted = done;
    return verdict;
}

/* The step that disarms NOSPACE, and checks that it stays off. */

#define ALARM_DELAY_MS 60

static bool disarm_entries(struct dfg_state *state, size_t *left)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);

    for (size_t i = 0; i < state->cluster->alarm_count; i++) {
        const struct dfg_alarm *alarm = &state->cluster->alarms[i];
        Dfg__AlarmRequest request = DFG__ALARM_REQUEST__INIT;
        struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_ALARM, &request);

        request.action = DFG__ALARM_ACTION__DEACTIVATE;
        request.alarm = DFG__ALARM_TYPE__NOSPACE;
        request.memberid = alarm->member;
        if (!dfg_may_disarm(state->cluster, alarm)) {
            ++*left;
        } else if (dfg_perform(session, &call)) {
            dfg_fail(state->why, DEFRAG_ENOSPACE, "cannot disarm NOSPACE for %s: %s", alarm->name,
                     call.cause);
            state->report->reason = DFG_STILL_NOSPACE;
            return false;
        } else {
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "disarmed NOSPACE for %s",
                     alarm->name);
        }
    }
    return true;
}

enum dfg_verdict dfg_disarm(struct dfg_state *state)
{
    size_t left = 0;

    dfg_begin(&state->session, NULL, 0, "disarming NOSPACE");
    if (!disarm_entries(state, &left))
        return DFG_RETRY;
    state->progress.disarmed = true;

    /* A member that is still full raises its alarm only a moment after it has seen the write. */
    enum dfg_fault fault =
        left ? DFG_FAULT_NOSPACE : dfg_write_nothing(&state->session, ALARM_DELAY_MS, state->why);
    if (fault && fault != DFG_FAULT_NOSPACE)
        dfg_report_warn(state->report, &state->caller,
                        "no write confirmed that NOSPACE stays off: %s", state->why->message);
    /* Status is not linearizable. This probe's reads make the next probe's Status current. */
    if (!dfg_observe(state))
        return DFG_END;
    state->report->disarmed = !left;
    return DFG_NEXT;
}
