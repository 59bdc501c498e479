/* Calls every endpoint once, and waits for the first answer. */
#include "etcd/ping.h"

#include "util/event.h"

#include <stdlib.h>

static bool etcd_answered(const struct dfg_call *call)
{
    return call->done && call->fault != DFG_FAULT_UNSENT && call->fault != DFG_FAULT_TIMEOUT &&
           call->fault != DFG_FAULT_UNCERTAIN;
}

static bool await_answer(struct dfg_world *world, const struct dfg_call *calls, size_t count,
                         const struct defrag_cancel *cancel, bool patient)
{
    int64_t prompt_until = world->now(world) + DFG_PING_PROMPT_MS;

    while (dfg_cancel_level_of(cancel) == DFG_NOT_CANCELLED) {
        int64_t now = world->now(world);
        size_t done = 0;

        for (size_t i = 0; i < count; i++) {
            if (etcd_answered(&calls[i]))
                return true;
            done += calls[i].done;
        }
        if (done == count || (!patient && now >= prompt_until))
            return now < prompt_until;
        world->wait(world, now + DFG_TICK_MS);
    }
    return true;
}

static void explain_silence(struct defrag_error *err, const struct dfg_call *first, size_t count)
{
    dfg_fail(err, DEFRAG_EFAILED, "no endpoint could be used: %s: %s", first->url,
             first->done ? first->cause : "no answer yet");
    if (count > 1)
        dfg_append(err->message, sizeof(err->message), "; and %zu more", count - 1);
    dfg_hint(err, "Check that etcd is running, and that the endpoints are its client URLs.");
}

bool dfg_ping(struct dfg_world *world, const struct dfg_connection *connection, int64_t timeout_ms,
              const struct defrag_cancel *cancel, bool patient, struct defrag_error *err)
{
    struct dfg_call *calls = calloc(connection->count, sizeof(*calls));

    if (!calls)
        return true; /* Let the sweep find out. */
    for (size_t i = 0; i < connection->count; i++) {
        calls[i] = (struct dfg_call){ .rpc = DFG_RPC_MEMBER_LIST,
                                      .url = connection->endpoints[i].url,
                                      .timeout_ms = timeout_ms,
                                      .anonymous = true,
                                      .started_at = world->now(world) };
        world->start(world, &calls[i]);
    }

    bool answered = await_answer(world, calls, connection->count, cancel, patient);
    if (!answered)
        explain_silence(err, calls, connection->count);
    for (size_t i = 0; i < connection->count; i++) {
        if (!calls[i].done)
            world->abandon(world, &calls[i]);
        if (calls[i].reply)
            protobuf_c_message_free_unpacked(calls[i].reply, NULL);
    }
    free(calls);
    return answered;
}
