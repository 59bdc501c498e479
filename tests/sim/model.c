/* What the cluster does by itself as time passes. */
#include "sim.h"

static struct model *const model = &sim.model;

bool is_down(const struct node *node)
{
    return node->removed || node->down_until > sim.now;
}

bool is_frozen(const struct node *node)
{
    return node->frozen_since != NEVER;
}

bool is_current(const struct node *node)
{
    return !is_down(node) && !is_frozen(node) && node->lagging_until <= sim.now && model->leader;
}

bool is_on(struct spell spell)
{
    return spell.until > sim.now;
}

void prolong(struct spell *spell, int64_t ms)
{
    if (!is_on(*spell))
        *spell = (struct spell){ sim.now, sim.now };
    spell->until += ms;
}

bool has_alarm(void)
{
    for (int i = 0; i < model->count; i++)
        if (model->nodes[i].alarmed)
            return true;
    return false;
}

bool is_full(void)
{
    EACH_NODE (node)
        if (node->size >= QUOTA)
            return true;
    return has_alarm();
}

int count_voters(void)
{
    int voters = 0;

    EACH_NODE (node)
        voters += !node->learner;
    return voters;
}

void elect(struct node *node)
{
    trace("%s leads", node ? node->name : "nobody");
    model->leader = node;
    model->leader_since = sim.now;
    model->election_ends = node ? NEVER : sim.now + between(50, 2500);
    for (int i = 0; node && i < MAX_LEASES; i++)
        model->leases[i].expires = sim.now + model->leases[i].ttl;
}

void freeze(struct node *node, struct runner *freezer, int64_t ms)
{
    node->defrags_received++;
    if (!is_frozen(node)) {
        node->frozen_since = node->frozen_until = sim.now;
        node->freezer = NULL;
    }
    if (freezer)
        node->freezer = freezer;
    node->frozen_until += ms;
    if (node->frozen_until < node->snapshot.until)
        node->frozen_until = node->snapshot.until;
    trace("%s is frozen for %s", node->name, DFG_TIME(node->frozen_until - sim.now));
}

void commit(void)
{
    EACH_NODE (node)
        if (node->commits_to_fresh > 0 && --node->commits_to_fresh == 0)
            node->in_use = model->live + model->history;
}

int find_lease(int64_t id)
{
    for (int i = 0; i < MAX_LEASES; i++)
        if (model->leases[i].id == id)
            return i;
    return -1;
}

void end_lease(int slot)
{
    struct key *leased[] = { &model->lock, &model->handover };

    for (int i = 0; i < 2; i++) {
        if (leased[i]->revision && leased[i]->lease == model->leases[slot].id) {
            trace("the %s key goes with its lease", i ? "handover" : "lock");
            *leased[i] = (struct key){ 0 };
            model->revision++;
        }
    }
    model->leases[slot].id = 0;
}

static void thaw(struct node *node)
{
    if (node->freezer)
        node->died_in_pause = is_down(node);
    if (!is_down(node) && !node->disk_full)
        node->size = node->in_use = model->live + model->history;
    node->frozen_since = NEVER;
    node->freezer = NULL;
    trace("%s thaws at %s", node->name, DFG_SIZE(node->size));
}

/* Raft goes on in a frozen member, so that one can be elected too. */
static void hold_elections(void)
{
    struct node *up[MAX_NODES];
    int count = 0;

    EACH_NODE (node)
        if (!node->learner && !is_down(node))
            up[count++] = node;

    bool quorum = count > count_voters() / 2;
    if (model->leader && (!quorum || is_down(model->leader)))
        elect(NULL);
    else if (!model->leader && model->election_ends <= sim.now)
        elect(quorum ? up[between(0, count - 1)] : NULL);
}

void model_advance(void)
{
    for (struct node *node = model->nodes; node < model->nodes + model->count; node++)
        if (is_frozen(node) && (node->frozen_until <= sim.now || is_down(node)))
            thaw(node);
    hold_elections();
    for (int i = 0; model->leader && i < MAX_LEASES; i++)
        if (model->leases[i].id && model->leases[i].expires <= sim.now)
            end_lease(i);
    EACH_NODE (node) {
        if (is_current(node))
            node->ill_since = NEVER;
        else if (node->ill_since == NEVER)
            node->ill_since = sim.now;
    }
}

static int64_t sooner(int64_t next, int64_t candidate)
{
    return candidate > sim.now && candidate < next ? candidate : next;
}

int64_t model_next_change(void)
{
    int64_t next = sooner(NEVER, model->election_ends);

    EACH_NODE (node)
        next =
            sooner(sooner(sooner(next, node->down_until), node->lagging_until), node->frozen_until);
    EACH_NODE (node)
        next = sooner(next, node->compaction.until);
    for (int i = 0; i < MAX_LEASES; i++)
        if (model->leases[i].id)
            next = sooner(next, model->leases[i].expires);
    return next;
}
