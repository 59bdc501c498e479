/* The snapshots that runners save, with their own bad luck, and the rules around them. */
#include "sim.h"

static struct model *const model = &sim.model;

static void begin_stream(struct request *request)
{
    bool lucky = request->runner == LAST_RUNNER;
    /* A slow one outlasts the lock's lease. */
    int64_t ms = one_in(20) ? 70 * DFG_SECOND : between(1, 3000);

    sim.turns.had_slow_step |= ms > 3000;
    request->applied = true;
    request->stream = (struct spell){ sim.now, sim.now + ms };
    request->revision = model->revision;
    expect(!sim.calm || is_pass(request) || model->lock.writer != request->runner,
           "a snapshot does not hold our lock");
    request->stalls = !lucky && one_in(15);
    request->breaks = !lucky && one_in(8);
    prolong(&request->node->snapshot, ms);
    if (!is_full())
        model->revision += between(0, 2000); /* Clients write on meanwhile. */
}

static void end_stream(struct request *request)
{
    struct dfg_download *download = request->call->download;
    Dfg__Snapshot digest = DFG__SNAPSHOT__INIT;

    if (is_pass(request))
        tell_contents(request);
    else
        dfg_format(download->path, sizeof(download->path), "%s", download->name);
    request->reply = copy_message(&digest.base);
}

bool stream_snapshot(struct request *request)
{
    if (!request->call || (!request->applied && is_frozen(request->node)))
        return false;
    if (!request->applied)
        begin_stream(request);
    if (request->stalls)
        return false;

    struct dfg_download *download = request->call->download;
    download->size = request->stream.until - request->stream.since;
    download->received = is_on(request->stream) ? sim.now - request->stream.since : download->size;
    if (is_on(request->stream))
        return false;
    if (request->breaks)
        request->fault = DFG_FAULT_UNCERTAIN;
    else
        end_stream(request);
    return true;
}

void check_snapshot_saved(const struct runner *runner)
{
    expect(!runner->options.sweep.snapshot || runner->snapshot_revision,
           "nothing is touched until the snapshot is saved");
}

static void check_source(struct runner *runner, const struct node *source)
{
    expect(runner->options.sweep.snapshot, "a snapshot is saved only on request");
    expect(!runner->snapshot_revision && !runner->snapshot_failed,
           "a run saves one snapshot, and ends if that fails");
    expect(!sim.calm || source != model->leader || count_voters() == 1,
           "a follower sends the snapshot");
    runner->asked_for_snapshot = true;
}

void check_snapshot_on_sending(const struct request *request)
{
    struct runner *runner = request->runner;
    int64_t discards = compacts_to(request);

    if (request->rpc == DFG_RPC_SNAPSHOT && !is_pass(request))
        check_source(runner, request->node);
    if (discards || request->rpc == DFG_RPC_MOVE_LEADER || request->rpc == DFG_RPC_DEFRAGMENT)
        check_snapshot_saved(runner);
    expect(!runner->snapshot_revision || discards <= runner->snapshot_revision ||
               runner->options.sweep.delete_events,
           "no history is discarded that the snapshot lacks");
    runner->touched |= discards || request->rpc == DFG_RPC_DEFRAGMENT;
}

void check_snapshot_in_result(const struct runner *runner)
{
    const struct defrag_report *report = runner->report;

    expect(!report->snapshot[0] == !runner->snapshot_revision,
           "the report names a snapshot if one was saved");
    if (report->result.code != DEFRAG_OK || !runner->asked_for_snapshot)
        return;
    expect(!runner->snapshot_failed, "a failed snapshot fails the run");
    expect(!sim.calm || runner->touched, "a run with nothing to do saves no snapshot");
}
