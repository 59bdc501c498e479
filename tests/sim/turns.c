/* One runner with --local on each node, some of them late or missing, and the rules of their turns.
 */
#include "sim.h"

#include "core/guard.h"

#define WAIT (30 * DFG_SECOND)
#define THRESHOLD (QUOTA / 100 * 80)

static struct model *const model = &sim.model;

/* Near the quota, and the leadership has just moved, so that a routine run would spare the leader.
 */
static void add_pressure(void)
{
    model->history = one_in(2) ? THRESHOLD + 50 * DFG_MIB - model->live : 0;
    EACH_NODE (node) {
        if (node->learner)
            continue;
        node->size = THRESHOLD + 100 * DFG_MIB;
        node->commits_to_fresh = one_in(3) ? 0 : 3;
        node->in_use = node->commits_to_fresh ? node->size : model->live + model->history;
    }
    model->handover = (struct key){ .revision = ++model->revision };
    sim.began_urgent = true;
}

/* A late runner comes just as another gives up on it. */
static int64_t choose_start(void)
{
    if (sim.turns.punctual || one_in(2))
        return sim.now + between(0, 2000);
    return sim.now + between(1, 2) * WAIT + between(-5000, 3000);
}

static void start_on(struct node *node, struct defrag_options options)
{
    struct runner *runner = &sim.runners[node - model->nodes];

    options.connection.endpoints = node->url;
    options.sweep.local = true;
    options.sweep.wait = WAIT;
    options.sweep.allow_unsafe_version = true;
    options.sweep.min_available = count_voters() == 2 || (!sim.calm && one_in(5)) ? 1 : DFG_UNKNOWN;
    options.sweep.compaction = sim.turns.guards || model->history > 0;
    if (sim.turns.guards)
        options.sweep = dfg_guard_relief(&options.sweep, &(struct dfg_pressure){ .quota = QUOTA },
                                         &(struct dfg_backoff){ 0 });
    runner->options = options;
    runner->node = node;
    runner_start(runner, DEFRAG_RUN, choose_start());
}

void plan_turns(struct defrag_options defaults)
{
    struct node *surely = &model->nodes[between(0, count_voters() - 1)];

    sim.turns.guards = one_in(2);
    sim.turns.punctual = one_in(4);
    sim.turns.firewalled = sim.calm && model->metrics == PROMPT_METRICS && one_in(5);
    if (sim.turns.guards && !is_full())
        add_pressure();
    sim.turns.had_history = model->history > 0;
    sim.turns.began_full = is_full();
    EACH_NODE (node)
        if (!node->learner && (node == surely || sim.turns.punctual || !one_in(4)))
            start_on(node, defaults);
}

static bool comes_before(const struct node *node, const struct node *target)
{
    return node < target && node != sim.turns.first_leader && !node->learner;
}

static bool has_free_pages(const struct node *node)
{
    return node->size - model->live - model->history > DFG_DEFAULT_FREE_SPACE;
}

void check_turn_on_sending(const struct request *request)
{
    const struct runner *runner = request->runner;
    const struct node *target = request->node;

    if (runner->node && compacts_to(request) && sim.turns.guards && sim.calm)
        expect(sim.turns.had_history || sim.turns.began_full,
               "a guard compacts only if defragmenting alone would not do");
    if (!runner->node || request->rpc != DFG_RPC_DEFRAGMENT)
        return;
    expect(target == runner->node ||
               (sim.turns.guards && sim.turns.began_full && sim.now - runner->started_at >= WAIT),
           "only a guard takes another node's member, in a rescue, and once it has waited");
    expect(!sim.turns.firewalled || !is_full(), "a runner that sees no peer needs the lock");
    if (!sim.calm || !sim.turns.punctual || sim.turns.firewalled)
        return;
    expect(sim.now >= sim.turns.rest_until, "there is a rest between two nodes");
    EACH_NODE (node)
        expect(!comes_before(node, target) || !has_free_pages(node),
               "the nodes keep the usual order");
}

/* --drain needs a peer to lead the clients to. */
static bool can_work(const struct runner *runner)
{
    return runner->node && !(runner->options.sweep.hooks.drain && sim.turns.firewalled);
}

void check_turns_done(bool curable)
{
    if (!sim.calm || (sim.turns.firewalled && sim.turns.began_full) || !curable)
        return;
    if (sim.turns.guards && sim.turns.began_full)
        expect(!has_alarm(), "guards end NOSPACE, even if a node has none");
    else if (sim.turns.began_full)
        expect(!sim.turns.punctual || sim.turns.had_slow_step || !is_full(),
               "a runner on each node ends NOSPACE");
    else if ((sim.turns.guards || !model->handover.revision) && !sim.turns.had_slow_step)
        EACH_NODE (node)
            expect(!can_work(&sim.runners[node - model->nodes]) || !has_free_pages(node),
                   "a missing runner only delays the others");
}
