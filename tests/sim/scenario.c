/* From a seed to a cluster, its runners and its bad luck. Afterwards all heals, and one more run
 * must finish the job. */
#include "sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct model *const model = &sim.model;

enum ailment { FRAGMENTED, IDLE_AND_STALE, AT_QUOTA, ALARMED, FULL_OF_HISTORY, FULL_OF_DATA };

static void build_node(struct node *node, int index, enum ailment ailment)
{
    bool stale = ailment == IDLE_AND_STALE || (ailment == ALARMED && one_in(2));

    *node = (struct node){ .id = UINT64_MAX - (uint64_t)between(1, 1000) * 16 - (uint64_t)index,
                           .started_at = 1,
                           .ill_since = NEVER,
                           .frozen_since = NEVER };
    snprintf(node->name, sizeof(node->name), "m%d", (char)(index + 1));
    snprintf(node->url, sizeof(node->url), "http://m%d:2379", (char)(index + 1));
    node->size = ailment >= AT_QUOTA ? QUOTA : model->live + (one_in(5) ? 10 : 600) * DFG_MIB;
    node->in_use = stale ? node->size : model->live + model->history;
    node->commits_to_fresh = stale ? (int)between(1, 3) : 0;
    node->alarmed = ailment >= ALARMED && (index == 0 || one_in(2));
}

static void build_cluster(enum ailment ailment, int voters)
{
    model->live = ailment == FULL_OF_DATA ? QUOTA - DFG_MIB : between(10, 900) * DFG_MIB;
    model->history = ailment == FULL_OF_HISTORY ? QUOTA - model->live : 0;
    if (ailment == FULL_OF_DATA && one_in(2))
        add_events();
    model->revision = 5000;
    model->version = one_in(40) ? "3.5.2" : one_in(4) ? "3.4.40" : "3.6.9";
    model->balanced = one_in(6);
    model->metrics = one_in(4) ? NO_METRICS : one_in(10) ? HANGING_METRICS : PROMPT_METRICS;
    model->corrupt_since = model->changed_at = NEVER;
    model->count = voters + one_in(6);
    for (int i = 0; i < model->count; i++) {
        build_node(&model->nodes[i], i, ailment);
        if (i == voters) {
            model->nodes[i].learner = true;
            model->nodes[i].size = model->nodes[i].in_use = model->live / 2;
        }
    }
    if (one_in(3)) {
        model->leases[EVENTS_LEASE].id = 2;
        model->leases[EVENTS_LEASE].ttl = 600 * DFG_SECOND;
    }
    sim.began_urgent = ailment >= AT_QUOTA;
    elect(&model->nodes[between(0, voters - 1)]);
    trace("%d voters and %d learners of %s, ailment %d", voters, model->count - voters,
          model->version, ailment);
}

static struct defrag_options defaults(void)
{
    static struct defrag_options *pristine;

    if (!pristine)
        pristine = defrag_options_new();
    return *pristine;
}

static void choose_options(struct defrag_options *options)
{
    int voters = count_voters();

    *options = defaults();
    options->connection.endpoints = one_in(5) ? BALANCER : "m1:2379,m2:2379";
    options->sweep.rule.all = one_in(4);
    options->sweep.compaction = one_in(model->history || event_bytes() ? 2 : 10);
    options->sweep.delete_events = options->sweep.compaction && one_in(2) ? "*" : NULL;
    options->sweep.wait = between(0, 3) * 5 * DFG_SECOND;
    options->sweep.defrag_timeout = 100 * DFG_SECOND;
    options->sweep.snapshot = one_in(5) ? "backups/" : NULL;
    options->sweep.data_dir = one_in(6) ? choose_data_dir() : NULL;
    if (voters <= 2 ? !one_in(4) : one_in(5))
        options->sweep.min_available = between(voters / 2, voters) * (voters - 1) / voters;
    if (model->count == 1)
        options->connection.endpoints = "m1:2379";
}

void strike(const struct fault *fault)
{
    static const char *const names[FAULT_KINDS] = {
        "crash",     "lag",        "election",   "foreign defragmentation",
        "backup",    "snapshot",   "compaction", "quiet defragmentation",
        "full disk", "corruption", "removal",    "interrupt",
        "kill",      "suspension"
    };
    struct node *node = &model->nodes[fault->victim % model->count];
    struct runner *runner = &sim.runners[fault->victim % 4 == 0];

    trace("fault: %s (%s, %c, %s)", names[fault->kind], node->name,
          'A' + (int)(runner - sim.runners), DFG_TIME(fault->lasts));
    switch (fault->kind) {
    case CRASH:
        node->down_until = sim.now + fault->lasts;
        node->started_at++;
        node->defrags_received = 0;
        break;
    case LAG:
        node->lagging_until = sim.now + fault->lasts;
        break;
    case ELECTION:
        elect(NULL);
        break;
    case FOREIGN_DEFRAG:
        if (!node->learner && !is_down(node))
            freeze(node, NULL, fault->lasts);
        break;
    case BACKUP:
        EACH_NODE (frozen)
            if (is_frozen(frozen))
                freeze(frozen, NULL, 2 * fault->lasts);
        break;
    case SNAPSHOT:
        prolong(&node->snapshot, fault->lasts);
        break;
    case FOREIGN_COMPACTION:
        EACH_NODE (each)
            prolong(&each->compaction, fault->lasts);
        break;
    case QUIET_DEFRAG:
        prolong(&node->copying, fault->lasts);
        break;
    case FULL_DISK:
        fill_disk(node);
        break;
    case CORRUPTION:
        model->corrupt_since = model->corrupt_since == NEVER ? sim.now : model->corrupt_since;
        break;
    case REMOVAL:
        if (count_voters() > 3 && model->changed_at == NEVER && node != model->nodes) {
            node->removed = true;
            model->changed_at = sim.now;
        }
        break;
    case KILL:
        runner->killed = true;
        defrag_cancel_request(&runner->cancel);
        /* fall through */
    case INTERRUPT:
        defrag_cancel_request(&runner->cancel);
        break;
    default:
        runner->suspended_until = sim.now + fault->lasts;
    }
}

/* The first runner gives up on a call that arrives later, and the second is there to go on. */
static void plan_delayed_call(void)
{
    struct runner *second = &sim.runners[1];

    sim.delays_defragment = true;
    sim.runners[0].options.sweep.defrag_timeout = 3 * DFG_SECOND;
    choose_options(&second->options);
    second->options.sweep.wait = 100 * DFG_SECOND;
    if (one_in(3))
        second->options.sweep.deadline = 10 * DFG_SECOND;
    if (one_in(3)) /* With no member due, only the inflight key keeps it waiting. */
        second->options.sweep.rule = (struct dfg_rule){ .free_space_above = QUOTA };
    runner_start(second, DEFRAG_RUN, sim.now + between(500, 5000));
}

static void plan_hold(int64_t span)
{
    HOLDER->options = defaults();
    HOLDER->options.connection.endpoints = BALANCER;
    HOLDER->options.sweep.wait = between(0, 2) * 20 * DFG_SECOND;
    HOLDER->options.hold.length = between(1, 60) * DFG_SECOND;
    runner_start(HOLDER, DEFRAG_HOLD, sim.now + between(0, one_in(2) ? 10 : span));
}

/* Returns the span, which is longer if a member is slow. */
static int64_t scatter_faults(int64_t span)
{
    int count = (int)between(0, MAX_FAULTS);

    if (one_in(8)) {
        model->nodes[between(0, model->count - 1)].slowness = between(500, 4900);
        span += 40 * DFG_SECOND;
    }
    sim.lose_one_in = one_in(4) ? (int)between(20, 300) : 0;
    for (int i = 0; i < count; i++)
        sim.faults[i] = (struct fault){ (enum fault_kind)between(0, FAULT_KINDS - 1),
                                        sim.now + between(0, one_in(3) ? 300 : span),
                                        one_in(3) ? between(61000, 90000) : between(50, 12000),
                                        (int)between(0, 839) };
    return span;
}

static void plan_faults(void)
{
    int64_t span = scatter_faults((sim.pause + 20 * sim.latency) * model->count + 1000);

    if (one_in(6))
        plan_hold(span);
    if (one_in(2)) {
        choose_options(&sim.runners[1].options);
        sim.runners[1].options.sweep.wait =
            one_in(4) ? 100 * DFG_SECOND : sim.runners[1].options.sweep.wait;
        runner_start(&sim.runners[1], DEFRAG_RUN, sim.now + between(0, one_in(2) ? 10 : span));
    }
}

/* Random faults seldom meet these moments: a member dies just after its Status, while a slow one or
 * a hook keeps the runner waiting, or it falls behind just as its pause begins. */
static void plan_ambush(void)
{
    bool in_pause = sim.hooks && one_in(3);

    sim.runners[0].options.sweep.wait = 100 * DFG_SECOND;
    if (!sim.hooks)
        model->nodes[between(0, model->count - 1)].slowness = between(3500, 4900);
    sim.ambush.after = in_pause ? DFG_RPC_COMPACT : DFG_RPC_STATUS;
    sim.ambush.answers_left = (int)between(1, in_pause ? 1 : 16 * model->count);
    sim.ambush.fault = in_pause ? (struct fault){ .kind = LAG, .lasts = 12000 }
                                : (struct fault){ .kind = CRASH, .lasts = 90000 };
}

void spring_ambush(const struct request *answered)
{
    if (answered->rpc != sim.ambush.after || sim.ambush.answers_left == 0 ||
        --sim.ambush.answers_left > 0)
        return;
    sim.ambush.fault.victim = (int)(answered->node - model->nodes);
    strike(&sim.ambush.fault);
    if (sim.ambush.suspends)
        strike(&(struct fault){ .kind = SUSPEND, .lasts = 5000, .victim = 1 });
}

/* The runner is suspended between its gate and its call, and a member dies meanwhile. */
static void plan_stale_gate(void)
{
    sim.ambush.after = DFG_RPC_COMPACT;
    sim.ambush.answers_left = 1;
    sim.ambush.fault = (struct fault){ .kind = LAG, .lasts = 90000 };
    sim.ambush.suspends = true;
}

/* A member is elected while a Defragment is on its way to it, which moves the turn to the next. */
void elect_target(const struct request *sent)
{
    if (!sim.elects_target || sent->rpc != DFG_RPC_DEFRAGMENT)
        return;
    sim.elects_target = false;
    elect(sent->node);
}

/* Another tool freezes a member that has no metrics, and its next member list is lost. It then
 * looks as if it were down, which --min-available would excuse. */
static void plan_hidden_pause(void)
{
    model->metrics = NO_METRICS;
    sim.hides_a_pause = true;
    sim.runners[0].options.sweep.min_available = count_voters() / 3;
    sim.ambush.after = DFG_RPC_STATUS;
    sim.ambush.answers_left = (int)between(1, 4 * model->count);
    sim.ambush.fault = (struct fault){ .kind = FOREIGN_DEFRAG, .lasts = 90000 };
}

/* A member is down as a probe begins. While a lagging one holds that probe up, it comes back and
 * another tool freezes it. */
static void plan_unseen_return(void)
{
    int64_t at = sim.now + between(0, sim.pause);
    int victim = (int)between(0, 839);

    sim.runners[0].options.sweep.min_available = count_voters() / 3;
    sim.faults[0] = (struct fault){ LAG, at, 90000, victim + 1 };
    sim.faults[1] = (struct fault){ CRASH, at, 1000, victim };
    sim.faults[2] = (struct fault){ FOREIGN_DEFRAG, at + 1100, 90000, victim };
}

/* The leader crashes as it is asked to hand over, and a signal comes while the runner waits. */
void spoil_handover(const struct request *sent)
{
    if (!sim.spoils_handover || sent->rpc != DFG_RPC_MOVE_LEADER)
        return;
    sim.spoils_handover = false;
    sim.faults[0] = (struct fault){ CRASH, sim.now + 1, 90000, (int)(sent->node - model->nodes) };
    sim.faults[1] = (struct fault){ INTERRUPT, sim.now + between(1, 3), 0, 1 };
}

/* The first runner hands over, and the second finds the new leader due. */
static void plan_second_handover(void)
{
    sim.runners[1].options = sim.runners[0].options;
    sim.runners[1].options.sweep.rule.all = true;
    runner_start(&sim.runners[1], DEFRAG_RUN, sim.now + 300 * DFG_SECOND);
}

static void plan_bad_luck(void)
{
    if (one_in(20))
        plan_delayed_call();
    else if (one_in(10))
        plan_ambush();
    else if (one_in(100))
        sim.rewrites_inflight = true;
    else if (one_in(100))
        plan_hidden_pause();
    else if (one_in(100))
        plan_unseen_return();
    else if (one_in(50))
        sim.spoils_handover = true;
    else if (one_in(50))
        plan_second_handover();
    else if (one_in(100))
        plan_stale_gate();
    else
        plan_faults();
}

static void heal(void)
{
    sim.ambush.answers_left = 0;
    memset(sim.faults, 0, sizeof(sim.faults));
    sim.lose_one_in = 0;
    sim.delays_defragment = sim.rewrites_inflight = sim.hides_a_pause = false;
    sim.spoils_handover = sim.elects_target = false;
    model->corrupt_since = model->changed_at = NEVER;
    EACH_NODE (node) {
        node->down_until = node->lagging_until = node->frozen_until = 0;
        node->disk_full = false;
        node->snapshot = node->compaction = node->copying = (struct spell){ 0 };
        node->slowness = 0;
    }
    model_advance();
    if (!model->leader)
        elect(model->nodes);
    for (int i = 0; i < MAX_LEASES; i++)
        if (model->leases[i].id && model->leases[i].id != model->lock.lease)
            end_lease(i);
    if (model->lock.revision && strncmp(model->lock.value, "hold", 4) == 0) {
        sim.now = model->leases[find_lease(model->lock.lease)].expires;
        model_advance();
    }
    trace("all is well again");
}

static void finish_the_job(enum ailment ailment)
{
    struct runner *last = LAST_RUNNER;

    last->options = defaults();
    last->options.connection.endpoints = "m1:2379";
    last->options.sweep.allow_unsafe_version = true;
    last->options.sweep.compaction = model->history > 0 || event_bytes();
    last->options.sweep.delete_events = event_bytes() ? "*" : NULL;
    last->options.sweep.min_available = count_voters() <= 2 ? count_voters() - 1 : DFG_UNKNOWN;
    last->options.sweep.snapshot = one_in(4) ? "backups/" : NULL;
    last->options.sweep.data_dir = one_in(4) ? model->nodes[0].name : NULL;
    runner_start(last, DEFRAG_RUN, ++sim.now);
    run_until_quiet();
    check_none_left_drained();
    if (ailment == FULL_OF_DATA && model->live - event_bytes() > QUOTA / 10 * 9) {
        expect(last->report->result.code == DEFRAG_ENOSPACE && has_alarm(),
               "live data leaves NOSPACE on");
        return;
    }
    expect(last->report->result.code == DEFRAG_OK && !has_alarm(),
           "a healthy cluster ends writable");
    expect(!model->lock.revision || model->lock.writer != last, "the lock is freed");
    expect(!model->inflight.revision || model->lock.revision, "no inflight key is left");
    EACH_NODE (node)
        expect(
            node->learner || node->size - model->live <= DFG_DEFAULT_FREE_SPACE ||
                (node->started_at > 1 && strtoull(model->inflight.value, NULL, 16) == node->id) ||
                model->killed[node - model->nodes].revision,
            "a healthy cluster is finished");
}

static void wind_up(enum ailment ailment)
{
    heal();
    sim.calm = true;
    sim.pause = 50;
    finish_the_job(ailment);
    for (int i = 0; i < RUNNERS; i++)
        defrag_report_free(sim.runners[i].report);
}

void dry_run(void)
{
    enum ailment ailment =
        one_in(2) ? FRAGMENTED : (enum ailment)between(IDLE_AND_STALE, FULL_OF_DATA);

    sim.now = 1;
    sim.latency = one_in(3) ? 40 : 2;
    sim.pause = one_in(25) ? 90 * DFG_SECOND : one_in(4) ? 5 * DFG_SECOND : 400;
    sim.calm = one_in(6);
    sim.hooks = sim.seed % 3 == 0;
    build_cluster(ailment, (int)between(1, 7));
    if (one_in(20))
        plant_hold();
    choose_options(&sim.runners[0].options);
    runner_start(&sim.runners[0],
                 one_in(15) ? (one_in(2) ? DEFRAG_PLAN : DEFRAG_STATUS) : DEFRAG_RUN, sim.now);
    if (!sim.calm)
        plan_bad_luck();
    run_until_quiet();
    wind_up(ailment);
}

void take_turns(void)
{
    enum ailment ailment =
        one_in(3) ? FRAGMENTED : (enum ailment)between(IDLE_AND_STALE, FULL_OF_DATA);

    sim.now = 1;
    sim.latency = one_in(3) ? 40 : 2;
    sim.pause = one_in(3) ? 3 * DFG_SECOND : 400;
    sim.calm = one_in(2);
    sim.hooks = sim.seed % 3 == 0;
    build_cluster(ailment, one_in(2) ? 3 : (int)between(2, 5));
    sim.turns.first_leader = model->leader;
    plan_turns(defaults());
    sim.elects_target = !sim.calm && one_in(3);
    if (!sim.calm && !sim.elects_target)
        scatter_faults(80 * DFG_SECOND);
    run_until_quiet();
    check_turns_done(ailment != FULL_OF_DATA);
    model->handover = (struct key){ 0 };
    wind_up(ailment);
}
