/* What fills the model: the pass over its pages, its Events, and the rules around deleting them. */
#include "sim.h"

#include "contents/contents.h"

#include <string.h>

#define EVENTS "/registry/events/"

static struct model *const model = &sim.model;
static const char *const event_keys[EVENT_COUNT] = { EVENTS "a/1", EVENTS "a/2", EVENTS "b/1" };

void add_events(void)
{
    for (int i = 0; i < EVENT_COUNT; i++)
        model->events[i] = model->live / (EVENT_COUNT + 1);
}

int64_t event_bytes(void)
{
    int64_t bytes = 0;

    for (int i = 0; i < EVENT_COUNT; i++)
        bytes += model->events[i];
    return bytes;
}

bool is_pass(const struct request *request)
{
    return request->rpc == DFG_RPC_SNAPSHOT && request->call && request->call->download->contents;
}

void tell_contents(const struct request *request)
{
    const struct dfg_question *question = request->call->download->question;
    struct dfg_contents *out = request->call->download->contents;

    *out = (struct dfg_contents){ .size = request->node->size, .revision = model->revision };
    out->after.defragment = model->live + model->history;
    out->after.compaction = model->live;
    out->after.largest_events = out->after.all_events = model->live - event_bytes();
    out->after.as_asked = question->delete_events ? out->after.all_events
                          : question->compact_at  ? out->after.compaction
                                                  : out->after.defragment;
    out->event_prefix_count = event_bytes() > 0;
    strcpy(out->event_prefixes[0].prefix, EVENTS);
}

static int compare(const char *key, ProtobufCBinaryData bound)
{
    int order = memcmp(key, bound.data, strlen(key) < bound.len ? strlen(key) : bound.len);

    return order ? order : (int)strlen(key) - (int)bound.len;
}

static bool is_within(int index, ProtobufCBinaryData from, ProtobufCBinaryData to)
{
    return model->events[index] && compare(event_keys[index], from) >= 0 &&
           compare(event_keys[index], to) < 0;
}

bool is_event_key(ProtobufCBinaryData key)
{
    return key.len >= strlen(EVENTS) && memcmp(key.data, EVENTS, strlen(EVENTS)) == 0;
}

void read_events(struct request *request)
{
    const Dfg__RangeRequest *asked = (const Dfg__RangeRequest *)request->message;
    Dfg__Header header = header_of(request->node);
    Dfg__KeyValue first = DFG__KEY_VALUE__INIT;
    Dfg__Range range = DFG__RANGE__INIT;

    for (int i = 0; i < EVENT_COUNT; i++)
        if (is_within(i, asked->key, asked->range_end) && range.count++ == 0)
            first.key = (ProtobufCBinaryData){ strlen(event_keys[i]), (uint8_t *)event_keys[i] };
    range.header = &header;
    range.kvs = (Dfg__KeyValue *[]){ &first };
    range.n_kvs = range.count > 0;
    request->reply = copy_message(&range.base);
}

void delete_events(struct request *request)
{
    const Dfg__DeleteRequest *asked = (const Dfg__DeleteRequest *)request->message;
    Dfg__Deleted reply = DFG__DELETED__INIT;

    for (int i = 0; i < EVENT_COUNT; i++) {
        if (is_within(i, asked->key, asked->range_end)) {
            trace("%c deletes %s", request->runner->name, event_keys[i]);
            model->live -= model->events[i];
            model->history += model->events[i];
            model->events[i] = 0;
            reply.deleted++;
        }
    }
    model->revision += reply.deleted > 0;
    request->reply = copy_message(&reply.base);
}

void check_contents_on_sending(const struct request *request)
{
    struct runner *runner = request->runner;

    if (compacts_to(request) && runner->saw_contents && sim.calm)
        expect(!has_alarm() || model->live < QUOTA / 100 * 92, "no history is discarded in vain");
    if (request->rpc != DFG_RPC_DELETE)
        return;
    expect(runner->options.sweep.delete_events && runner->saw_contents && sim.began_urgent,
           "Events are deleted only on request, from a full store that was read");
    expect(is_event_key(((const Dfg__DeleteRequest *)request->message)->key),
           "no other key is deleted");
    check_snapshot_saved(runner);
    runner->touched = true;
}
