/* Holds, from the real command or from before the scenario, and the rules around them. */
#include "sim.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static struct model *const model = &sim.model;

/* When the hold in a lock key's value ends. 0 if the value is no hold. */
static int64_t end_of(const char *value)
{
    struct tm parts = { 0 };

    return strptime(value, "hold until %Y-%m-%dT%H:%M:%SZ", &parts) ? timegm(&parts) * DFG_SECOND
                                                                    : 0;
}

/* The cluster may have filled up since, and elections may have made the lease outlast the hold. */
void plant_hold(void)
{
    int64_t seconds = between(1, 30);

    model->leases[0].id = 1;
    model->leases[0].ttl = (seconds + (one_in(2) ? 1 : 3600)) * DFG_SECOND;
    model->leases[0].expires = sim.now + model->leases[0].ttl;
    model->lock = (struct key){ .revision = ++model->revision, .lease = model->leases[0].id };
    snprintf(model->lock.value, sizeof(model->lock.value), "hold until %s by somebody",
             dfg_date_words(seconds).text);
    note_hold_written();
}

void note_hold_written(void)
{
    int64_t end = end_of(model->lock.value);

    if (end > model->held_until)
        model->held_until = end;
}

static void note_hold_read(struct runner *runner, const Dfg__Range *range)
{
    char value[sizeof(model->lock.value)];

    for (size_t i = 0; i < range->n_kvs; i++) {
        const ProtobufCBinaryData *text = &range->kvs[i]->value;

        snprintf(value, sizeof(value), "%.*s", (int)text->len,
                 text->len ? (const char *)text->data : "");
        if (end_of(value) > runner->read_hold_until)
            runner->read_hold_until = end_of(value);
    }
}

void note_hold_in_reply(const struct request *request)
{
    if (request->rpc == DFG_RPC_RANGE && request->call->reply)
        note_hold_read(request->runner, request->call->reply);
}

void check_hold_on_sending(const struct request *request)
{
    if (request->rpc != DFG_RPC_DEFRAGMENT && !compacts_to(request))
        return;
    expect(sim.now >= request->runner->read_hold_until, "nothing starts once a hold has been read");
    expect(request->rpc != DFG_RPC_DEFRAGMENT || request->unlocked || sim.now >= model->held_until,
           "no runner with the lock defragments during a hold");
}

void check_hold_in_result(const struct runner *runner)
{
    if (runner->report->command == DEFRAG_HOLD && runner->report->result.code == DEFRAG_OK)
        expect(model->held_until + DFG_SECOND >= runner->started_at + runner->options.hold.length,
               "a hold that succeeds lasts as long as was asked");
}
