/* Hooks and a detour that drain a member of the model, with their own bad luck, and the rules
 * around them. */
#include "sim.h"

#include "sweep/detour.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

/* Time enough to find out that the gate has closed, even by timeouts. */
#define NOTICED_WITHIN (20 * DFG_SECOND)

static struct model *const model = &sim.model;

static struct node *node_of(uint64_t id)
{
    struct node *node = model->nodes;

    while (node->id != id)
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
    sim.turns.had_slow_step |= ms > 8000;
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
    struct node *node = node_of(call->member->id);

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

static void check_put_back(struct runner *runner, const struct node *node)
{
    if (!node->removed && node->ill_since != NEVER && node->ill_since < runner->answered_at &&
        sim.now - node->ill_since > 3 * DFG_SECOND && node->ill_since > runner->suspended_until)
        runner->put_back_ill = true;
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
    if (runner->draining && sent)
        check_put_back(runner, node);
}

static bool undrain(void *context, const struct defrag_hook_call *call, struct defrag_error *err)
{
    struct runner *runner = context;
    struct node *node = node_of(call->member->id);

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

/* For --drain. It dies with its runner, so a killed one is held to nothing. */
static struct simulated_detour {
    struct dfg_detour interface;
    struct runner *runner;
    struct node *around; /* NULL while it is closed. */
    bool to_peers;
    bool worked; /* In its last attempt. */
    size_t left;
    int64_t longest_gap; /* In the traffic of its busiest connection. */
} detours[RUNNERS];

static bool has_luck(struct simulated_detour *self, struct defrag_error *why)
{
    self->worked = sim.calm || !one_in(15);
    if (!self->worked)
        dfg_fail(why, DEFRAG_EDEFERRED, "the kernel refuses");
    return self->worked;
}

static bool open_detour(struct dfg_detour *detour, struct dfg_detour_ends *ends,
                        struct defrag_error *why)
{
    struct simulated_detour *self = detour->context;

    expect(self->runner->report->command == DEFRAG_RUN, "status and plan open no detour");
    expect(!self->around, "one detour is open at a time");
    expect(!ends->member->remote, "only this node's member has a detour");
    for (size_t i = 0; i < ends->peer_count; i++) {
        const struct node *peer = node_of(ends->peers[i]->id);

        expect(peer->id != ends->member->id && !peer->learner &&
                   ends->peers[i]->seen.health == DEFRAG_HEALTHY,
               "a detour leads to healthy voters");
    }
    self->around = node_of(ends->member->id);
    self->longest_gap = sim.delays_defragment || one_in(2) ? 100 : between(0, 100);
    return has_luck(self, why);
}

static bool turn_detour(struct dfg_detour *detour, bool to_peers, struct defrag_error *why)
{
    struct simulated_detour *self = detour->context;
    struct runner *runner = self->runner;

    if (to_peers && !has_luck(self, why))
        return false;
    if (!to_peers && !runner->killed && runner->sent[self->around - model->nodes])
        check_put_back(runner, self->around);
    self->to_peers = to_peers;
    detour->left = self->left = 3;
    return true;
}

static void move_connections(struct dfg_detour *detour, int64_t idle_ms)
{
    struct simulated_detour *self = detour->context;

    if (self->left > 1 || idle_ms <= self->longest_gap)
        detour->left = --self->left;
}

static void close_detour(struct dfg_detour *detour)
{
    struct simulated_detour *self = detour->context;

    expect((!self->to_peers && self->left == 0) || self->runner->killed ||
               dfg_cancel_level_of(&self->runner->cancel) == DFG_CANCEL_IMMEDIATE,
           "only a second signal cuts the clients off");
    self->around = NULL;
    self->to_peers = false;
    self->left = 0;
}

static void check_detour_on_sending(const struct request *request)
{
    const struct runner *runner = request->runner;
    const struct simulated_detour *self = &detours[runner - sim.runners];
    const struct dfg_cluster *seen = &runner->report->cluster;

    if (!runner->options.sweep.hooks.drain || dfg_cluster_nospace(seen) || runner->report->disarmed)
        return;
    if (request->rpc == DFG_RPC_DEFRAGMENT && !dfg_cluster_find(seen, request->node->id)->remote)
        expect(self->around == request->node && self->to_peers && self->left == 0,
               "a member's clients are with a peer before it is frozen");
    if (request->rpc == DFG_RPC_MOVE_LEADER && !is_frozen(request->node))
        expect(self->worked, "no handover is made for a member that cannot be drained");
}

/* Half of the runners have --drain too, and some of those have it alone. */
void add_hooks(struct runner *runner)
{
    struct simulated_detour *detour = &detours[runner - sim.runners];

    *detour = (struct simulated_detour){
        .interface = { open_detour, turn_detour, move_connections, close_detour, 0, detour },
        .runner = runner,
    };
    runner->options.sweep.hooks = (struct dfg_hook_settings){ .detour = &detour->interface };
    runner->options.sweep.hooks.drain = count_voters() > 2 && runner != LAST_RUNNER && one_in(2);
    if (runner->options.sweep.hooks.drain && one_in(3))
        return;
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

    check_detour_on_sending(request);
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
    expect(!detours[runner - sim.runners].around, "no detour outlasts its run");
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
