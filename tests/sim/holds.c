/* Holds, from the real command or from before the scenario, and the rules around them. */
#include "sim.h"

#include <stdio.h>
#include <string.h>

static struct model *const model = &sim.model;

static bool is_hold(const void *value, size_t size)
{
    return size > 4 && memcmp(value, "hold", 4) == 0;
}

/* The cluster may have filled up since, and its holder's clock may have been hours off. */
void plant_hold(void)
{
    int64_t seconds = between(1, 30);

    model->leases[HOLD_LEASE].id = 1;
    model->leases[HOLD_LEASE].ttl = (seconds + 1) * DFG_SECOND;
    model->leases[HOLD_LEASE].expires = sim.now + model->leases[HOLD_LEASE].ttl;
    model->lock = (struct key){ .revision = ++model->revision, .lease = 1 };
    snprintf(model->lock.value, sizeof(model->lock.value), "hold until %s by somebody",
             dfg_date_words(EPOCH + seconds + between(-1, 1) * 3 * 3600).text);
    note_hold_written();
}

static void note_lease_of_hold(int64_t *until, int64_t lease)
{
    int slot = find_lease(lease);

    if (slot >= 0 && model->leases[slot].expires > *until)
        *until = model->leases[slot].expires;
}

void note_hold_written(void)
{
    if (is_hold(model->lock.value, strlen(model->lock.value)))
        note_lease_of_hold(&model->held_until, model->lock.lease);
}

static void note_hold_read(struct runner *runner, const Dfg__Range *range)
{
    for (size_t i = 0; i < range->n_kvs; i++)
        if (is_hold(range->kvs[i]->value.data, range->kvs[i]->value.len))
            note_lease_of_hold(&runner->read_hold_until, range->kvs[i]->lease);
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
    note_hold_written(); /* An election may have prolonged it. */
    if (runner->report->command == DEFRAG_HOLD && runner->report->result.code == DEFRAG_OK)
        expect(model->held_until + DFG_SECOND >= runner->started_at + runner->options.hold.length,
               "a hold that succeeds lasts as long as was asked");
}
