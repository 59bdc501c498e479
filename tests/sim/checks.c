/* The safety rules, judged from the model's side. */
#include "sim.h"

#include <stdlib.h>
#include <string.h>

/* No client can know the present. It must know what has been so for this long. */
#define NOTICE (3 * DFG_SECOND)

static struct model *const model = &sim.model;

bool is_old_news(int64_t since)
{
    return since != NEVER && sim.now - since > NOTICE;
}

int64_t compacts_to(const struct request *request)
{
    const Dfg__CompactRequest *compact = (const Dfg__CompactRequest *)request->message;

    return request->rpc == DFG_RPC_COMPACT && compact->revision > 0 ? compact->revision : 0;
}

static void check_gate(const struct runner *runner, const struct node *target)
{
    int64_t needed = runner->options.sweep.min_available;
    int others = 0;

    EACH_NODE (node) {
        others += node != target && !node->learner && !is_old_news(node->ill_since);
        expect(!is_old_news(node->frozen_since), "nothing starts while a member is frozen");
    }
    expect(!is_old_news(target->ill_since), "the member itself is healthy");
    expect(!is_old_news(model->corrupt_since), "nothing starts under CORRUPT");
    if (model->changed_at != NEVER && !is_old_news(model->changed_at))
        return;
    if (needed == DFG_UNKNOWN)
        expect(others == count_voters() - 1 && (others > count_voters() / 2 || sim.began_urgent),
               "all the others are healthy, and a quorum unless the quota is near");
    else
        expect(others >= needed, "--min-available others are healthy");
}

static bool is_long_on(struct spell spell)
{
    return is_on(spell) && is_old_news(spell.since);
}

static void check_work_of_others(const struct runner *runner, const struct node *target)
{
    expect(!is_long_on(target->compaction), "nothing starts during a compaction");
    if (model->metrics != PROMPT_METRICS || sim.lose_one_in)
        return;
    expect(target->slowness || !is_long_on(target->snapshot), "nothing starts during a snapshot");
    EACH_NODE (node)
        expect(node->learner || node->slowness || runner->sent[node - model->nodes] ||
                   node->down_until > 0 || !is_long_on(node->copying),
               "nothing starts during a defragmentation that metrics show");
}

static void check_order(const struct runner *runner, const struct node *target)
{
    bool leads = target == model->leader && count_voters() > 1;

    expect(!target->learner, "learners are skipped");
    expect(!leads || (!sim.calm && !is_old_news(model->leader_since)),
           "the leader hands over first");
    expect(runner->sent[target - model->nodes] == 0, "no member is sent Defragment twice");
    expect(sim.now >= runner->rest_until, "there is a rest after a long pause");
    expect(!runner->first_sent_at || model->changed_at < runner->first_sent_at ||
               !is_old_news(model->changed_at),
           "a membership change ends the sweep");
}

static bool is_routine(const struct runner *runner)
{
    return !runner->options.sweep.members && !sim.began_urgent;
}

/* Only the metrics show for certain that it has restarted. */
void check_inflight_cleared(const struct runner *runner)
{
    EACH_NODE (node)
        if (node->died_in_pause && strtoull(model->inflight.value, NULL, 16) == node->id &&
            model->inflight.writer != runner && model->metrics == PROMPT_METRICS &&
            runner == LAST_RUNNER && !strstr(model->inflight.value, "@0;"))
            expect(model->killed[node - model->nodes].revision || !is_routine(runner) ||
                       node->size <= model->live + model->history,
                   "a death in a pause is remembered");
}

static void check_defragment(struct request *request)
{
    struct runner *runner = request->runner;
    struct node *target = request->node;

    trace("%c sends Defragment to %s", runner->name, target->name);
    check_gate(runner, target);
    check_work_of_others(runner, target);
    check_order(runner, target);
    check_disk(runner, target);
    expect(!is_routine(runner) || !model->killed[target - model->nodes].revision,
           "a member that died in its pause is left alone");
    expect(!runner->must_stop, "a failed or uncertain defragmentation ends the sweep");
    expect(dfg_cancel_level_of(&runner->cancel) == DFG_NOT_CANCELLED,
           "no member starts after a signal");
    expect(strcmp(model->version, "3.5.2") != 0 || runner->options.sweep.allow_unsafe_version,
           "unsafe releases are left alone");

    request->unlocked = model->inflight.writer != runner;
    if (request->unlocked) {
        expect(!sim.calm || (is_full() && target->size > QUOTA / 10 * 9),
               "without a lock, only full members are touched");
    } else {
        expect(model->lock.writer == runner, "the lock is still ours");
        expect(strtoull(model->inflight.value, NULL, 16) == target->id,
               "the call goes to the member that was meant");
    }
    runner->sent[target - model->nodes]++;
    runner->first_sent_at = runner->first_sent_at ? runner->first_sent_at : sim.now;
}

static void check_handover(const struct request *request)
{
    struct runner *runner = request->runner;

    expect(!is_routine(runner) || !model->handover.revision || runner->handed_over ||
               is_frozen(request->node) || runner->sent[request->node - model->nodes],
           "leases expire between two routine handovers");
    runner->handed_over = true;
    EACH_NODE (node)
        expect(!sim.calm || is_full() || node->learner || node == request->node ||
                   (runner->node && (!sim.turns.punctual || sim.turns.firewalled)) ||
                   model->killed[node - model->nodes].revision ||
                   runner->sent[node - model->nodes] ||
                   node->size - node->in_use <= DFG_DEFAULT_FREE_SPACE,
               "followers go first");
}

void check_sending(struct request *request)
{
    enum dfg_rpc rpc = request->rpc;
    bool reads = rpc == DFG_RPC_STATUS || rpc == DFG_RPC_MEMBER_LIST || rpc == DFG_RPC_RANGE ||
                 rpc == DFG_RPC_METRICS || rpc == DFG_RPC_LEASE_TIME || is_pass(request);
    bool on_keys = rpc == DFG_RPC_TXN || rpc == DFG_RPC_LEASE_GRANT || rpc == DFG_RPC_LEASE_REVOKE;
    enum defrag_command command = request->runner->report->command;

    expect(reads || command == DEFRAG_RUN || (command == DEFRAG_HOLD && on_keys),
           "status and plan only read, and hold only writes its key");
    check_snapshot_on_sending(request);
    check_contents_on_sending(request);
    if (!request->runner->node || request->node == request->runner->node)
        check_hooks_on_sending(request);
    check_turn_on_sending(request);
    if (rpc == DFG_RPC_DEFRAGMENT)
        check_defragment(request);
    check_hold_on_sending(request);
    if (rpc == DFG_RPC_MOVE_LEADER)
        check_handover(request);
    if (compacts_to(request))
        expect(request->runner->options.sweep.compaction, "history is discarded only on request");
    if (rpc == DFG_RPC_ALARM) {
        expect(((const Dfg__AlarmRequest *)request->message)->alarm == DFG__ALARM_TYPE__NOSPACE,
               "only NOSPACE is disarmed");
        EACH_NODE (node)
            expect(node->size <= QUOTA / 10 * 9 + 10,
                   "NOSPACE is disarmed only when every member has room");
    }
}

/* Where one of two runners could take no lock, exclusion is only best effort, unless they take
 * turns. */
void check_arrival(const struct request *request)
{
    EACH_NODE (node) {
        if (request->rpc != DFG_RPC_DEFRAGMENT || !node->freezer)
            continue;
        if (request->runner->node)
            expect(node == request->node, "one node at a time, with or without the lock");
        else
            expect(node->freezer != request->runner && (request->unlocked || node->froze_unlocked),
                   "one member at a time");
    }
}

void check_reply(const struct request *request)
{
    const struct dfg_call *call = request->call;
    int64_t pause = call->ended_at - call->started_at;

    note_hold_in_reply(request);
    if (is_pass(request)) {
        request->runner->saw_contents |= !call->fault;
        return;
    }
    if (request->rpc == DFG_RPC_SNAPSHOT && !call->fault)
        request->runner->snapshot_revision = request->revision;
    request->runner->snapshot_failed |= request->rpc == DFG_RPC_SNAPSHOT && call->fault;
    if (request->rpc != DFG_RPC_DEFRAGMENT)
        return;
    request->runner->answered_at = sim.now;
    if (pause > 2 * DFG_SECOND && !request->unlocked)
        sim.turns.rest_until = sim.now + pause;
    request->runner->must_stop |= call->fault != DFG_FAULT_NONE;
    if (pause > 2 * DFG_SECOND && !is_full() && !request->unlocked)
        request->runner->rest_until = sim.now + (pause < 30 * DFG_SECOND ? pause : 30 * DFG_SECOND);
}

/* A run that has frozen nobody has only its last look and its leaving to finish. */
static void check_duration(const struct runner *runner)
{
    int64_t took = sim.now - runner->started_at - 12 * DFG_SECOND;

    if (sim.rewrites_inflight)
        expect(took <= runner->options.sweep.wait,
               "a key that keeps changing ends the run at --wait");
    if (sim.delays_defragment && !runner->first_sent_at)
        expect(took <= runner->options.sweep.deadline, "no wait outlives --deadline");
}

void check_result(const struct runner *runner)
{
    const struct defrag_report *report = runner->report;

    if (runner->killed)
        return;
    check_duration(runner);
    check_hooks_in_result(runner);
    check_snapshot_in_result(runner);
    check_hold_in_result(runner);
    expect(report->result.message[0] && report->reason, "every result has a reason");
    expect(!runner->must_stop || report->result.code == DEFRAG_EFAILED ||
               report->result.code == DEFRAG_ECANCELLED,
           "a failed member fails the run");
    for (int i = 0; i < model->count; i++) {
        const struct node *node = &model->nodes[i];
        const struct dfg_member *member = dfg_cluster_find(&report->cluster, node->id);
        enum defrag_outcome outcome = member ? member->record.outcome : DEFRAG_SKIPPED;

        expect(node->freezer != runner || outcome == DEFRAG_FAILED ||
                   outcome == DEFRAG_DEFRAGMENTED,
               "a member left frozen is reported");
        expect(runner->sent[i] ? outcome >= DEFRAG_DEFRAGMENTED : outcome != DEFRAG_DEFRAGMENTED,
               "the report names the members touched");
        if (sim.calm && outcome == DEFRAG_DEFRAGMENTED)
            expect(member->record.size_after == node->size, "the report has the real sizes");
    }
}
