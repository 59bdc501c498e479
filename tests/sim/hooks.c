/* Hooks that drain a member of the model, with their own bad luck, and the rules around them. */
#include "sim.h"

#include <stdlib.h>
#include <string.h>

/* Time enough to find out that the gate has closed, even by timeouts. */
#define NOTICED_WITHIN (20 * DFG_SECOND)

static struct model *const model = &sim.model;

static struct node *node_of(const struct defrag_hook_call *call)
{
    struct node *node = model->nodes;

    while (node->id != call->member->id)
        node++;
    return node;
}

static bool key_names(const struct node *node)
{
    return model->drained.revision && strtoull(model->drained.value, NULL, 16) == node->id;
}

/* Returns whether the hook succeeds. A slow one outlasts the lock's lease. */
static bool do_work(const struct runner *runner, const struct defrag_hook_call *call)
{
    if (sim.delays_defragment || runner == LAST_RUNNER)
        return !runner->killed;

    int64_t ms = one_in(30) ? 70 * DFG_SECOND : one_in(4) ? between(0, 8000) : between(0, 100);
    if (!sim.calm && one_in(60))
        ms = NEVER;
    return defrag_hook_wait(call, ms) && (sim.calm || !one_in(20));
}

static void check_drain(const struct runner *runner, const struct node *target)
{
    expect(runner->report->command == DEFRAG_RUN, "status and plan call no hook");
    expect(!runner->draining && !runner->hook_failed, "one member is drained at a time");
    check_snapshot_saved(runner);
    if (!sim.calm)
        return;
    expect(target != model->leader || count_voters() == 1, "the handover comes before the hook");
    expect(is_full() || (model->lock.writer == runner && key_names(target)),
           "the lock is held, and a key names the member to be drained");
    EACH_NODE (node)
        expect(!node->drained_on_record, "a member that was left drained is put back first");
}

static bool drain(void *context, const struct defrag_hook_call *call, struct defrag_error *err)
{
    struct runner *runner = context;
    struct node *node = node_of(call);

    (void)err;
    if (runner->killed)
        return false;
    check_drain(runner, node);
    runner->draining = node;
    runner->drained_at = NEVER;
    node->drained_on_record = model->drained.writer == runner && key_names(node);
    runner->hook_failed = !do_work(runner, call);
    runner->drained_at = sim.now;
    return !runner->hook_failed;
}

static void check_outcome(struct runner *runner, const struct node *node,
                          enum defrag_hook_outcome outcome)
{
    bool sent = runner->sent[node - model->nodes] > 0;

    expect(runner->report->command == DEFRAG_RUN, "status and plan call no hook");
    expect(!runner->draining || runner->draining == node, "the drained member is put back");
    expect(node->freezer != runner || outcome == DEFRAG_HOOK_UNKNOWN,
           "a hook is told if we left its member frozen");
    expect(outcome != (sent ? DEFRAG_HOOK_UNTOUCHED : DEFRAG_HOOK_DEFRAGMENTED),
           "a hook is told what became of its member");
    if (runner->draining && sent && !node->removed && node->ill_since != NEVER &&
        node->ill_since < runner->answered_at && sim.now - node->ill_since > 3 * DFG_SECOND &&
        node->ill_since > runner->suspended_until)
        runner->put_back_ill = true;
}

static bool undrain(void *context, const struct defrag_hook_call *call, struct defrag_error *err)
{
    struct runner *runner = context;
    struct node *node = node_of(call);

    (void)err;
    if (runner->killed)
        return false;
    check_outcome(runner, node, call->outcome);
    runner->draining = node;
    runner->drained_at = NEVER;
    if (!do_work(runner, call)) {
        runner->hook_failed = true;
        return false;
    }
    runner->draining = NULL;
    node->drained_on_record = false;
    return true;
}

void add_hooks(struct runner *runner)
{
    runner->options.sweep.hooks.timeout = 80 * DFG_SECOND;
    defrag_options_hook(&runner->options, drain, undrain, runner);
}

static void check_not_waiting_drained(const struct runner *runner)
{
    if (!runner->draining || runner->sent[runner->draining - model->nodes] ||
        runner->drained_at == NEVER || runner->suspended_until ||
        runner->options.sweep.min_available != DFG_UNKNOWN)
        return;
    EACH_NODE (node)
        expect(node->learner || node->ill_since == NEVER ||
                   sim.now - node->ill_since < NOTICED_WITHIN ||
                   sim.now - runner->drained_at < NOTICED_WITHIN,
               "no member stays drained while the gate is closed");
}

void check_hooks_on_sending(const struct request *request)
{
    const struct runner *runner = request->runner;

    if (request->rpc == DFG_RPC_STATUS)
        check_not_waiting_drained(runner);
    if (request->rpc == DFG_RPC_DEFRAGMENT && runner->options.sweep.hooks.before)
        expect(runner->draining == request->node && !runner->hook_failed,
               "a member is drained before it is frozen");
}

void check_hooks_in_result(const struct runner *runner)
{
    const struct defrag_error *result = &runner->report->result;
    char notice[64];

    expect(result->code != DEFRAG_OK || !runner->hook_failed, "a failed hook ends the run");
    expect(result->code != DEFRAG_OK || !runner->put_back_ill,
           "a member is put back once it is healthy");
    expect(!sim.calm || runner->report->reason != DFG_LOCK_LOST, "a hook keeps the lock alive");
    if (!runner->draining)
        return;
    dfg_format(notice, sizeof(notice), "%s may still be drained", runner->draining->name);
    expect(strstr(result->message, notice) && result->code != DEFRAG_EDEFERRED,
           "a member left drained is reported");
    expect(runner->drained_at == NEVER ||
               dfg_cancel_level_of(&runner->cancel) == DFG_CANCEL_IMMEDIATE,
           "only a second signal skips the hook after a member");
}

void check_none_left_drained(void)
{
    EACH_NODE (node)
        expect(!node->drained_on_record, "the next run puts back a member that was left drained");
}
