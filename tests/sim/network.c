/* The world as the runners see it. Each runs as a coroutine, and yields where it would wait. */
#include "sim.h"

#include "etcd/rpc.h"

#include <stdlib.h>
#include <string.h>

#define STACK_SIZE (1 << 20)
#define MOST_CALLS_WITHOUT_WAIT 1000
#define LONGEST_PLAY (4 * 3600 * DFG_SECOND)

static ucontext_t scheduler;
static struct runner *starting;

static struct node *node_behind(const char *url)
{
    struct model *model = &sim.model;

    for (int i = 0; i < model->count; i++)
        if (strcmp(model->nodes[i].url, url) == 0)
            return &model->nodes[i];
    for (int i = 0; i < model->count; i++) {
        struct node *node = &model->nodes[model->balancer_turn++ % (unsigned)model->count];

        if (!node->learner && !is_down(node))
            return node;
    }
    return &model->nodes[0];
}

static void end_call(struct dfg_call *call, enum dfg_fault fault)
{
    call->done = true;
    call->ended_at = sim.now;
    call->fault = fault;
    if (fault)
        dfg_format(call->cause, sizeof(call->cause), "%s",
                   fault == DFG_FAULT_UNSENT    ? "unsent"
                   : fault == DFG_FAULT_TIMEOUT ? "timed out"
                   : fault < DFG_FAULT_REFUSED  ? "reply lost"
                                                : "refused");
}

static void start(struct dfg_world *world, struct dfg_call *call)
{
    struct runner *runner = (struct runner *)world;
    struct node *node = node_behind(call->url);
    struct request *request = sim.requests;

    /* Our clock moves only while the runners wait, so such a loop would never end here. */
    if (++runner->calls_without_wait > MOST_CALLS_WITHOUT_WAIT) {
        expect(false, "no loop calls without waiting");
        exit(EXIT_FAILURE);
    }
    if (runner->killed || is_down(node) ||
        (sim.turns.firewalled && runner->node && node != runner->node) || one_in(sim.lose_one_in)) {
        end_call(call, DFG_FAULT_UNSENT);
        return;
    }
    while (request->used)
        if (++request == sim.requests + MAX_REQUESTS)
            abort();
    if (request == sim.requests + sim.request_slots)
        sim.request_slots++;
    *request = (struct request){
        .used = true,
        .runner = runner,
        .call = call,
        .rpc = call->rpc,
        .node = node,
        .message = call->request ? copy_message(call->request) : NULL,
        .reply_lost = one_in(sim.lose_one_in),
        .due = sim.now + between(1, sim.latency),
        .times_out = sim.now + call->timeout_ms,
    };
    if (sim.hides_a_pause && call->rpc == DFG_RPC_MEMBER_LIST && is_frozen(node)) {
        sim.hides_a_pause = false;
        request->reply_lost = true;
    }
    if (sim.delays_defragment && call->rpc == DFG_RPC_DEFRAGMENT && runner == sim.runners)
        request->due += call->timeout_ms + between(0, 25 * DFG_SECOND);
    if (runner->node && call->rpc == DFG_RPC_DEFRAGMENT)
        request->due += between(0, 900);
    check_sending(request);
    spoil_handover(request);
    elect_target(request);
}

static void abandon(struct dfg_world *world, struct dfg_call *call)
{
    (void)world;
    for (int i = 0; i < sim.request_slots; i++)
        if (sim.requests[i].call == call)
            sim.requests[i].call = NULL;
}

static void yield(struct dfg_world *world, int64_t deadline)
{
    struct runner *runner = (struct runner *)world;

    runner->wakes_at = deadline;
    runner->calls_without_wait = 0;
    swapcontext(&runner->context, &scheduler);
}

static int64_t now(struct dfg_world *world)
{
    (void)world;
    return sim.now;
}

static int64_t date(struct dfg_world *world)
{
    return EPOCH + now(world) / 1000 + ((struct runner *)world)->clock_error;
}

static uint64_t draw(struct dfg_world *world)
{
    (void)world;
    return (uint64_t)between(0, INT64_C(1) << 39);
}

static void runner_main(void)
{
    static struct dfg_connection connections[RUNNERS];
    struct runner *runner = starting;
    struct dfg_connection *connection = &connections[runner - sim.runners];
    struct defrag_error err;

    trace("%c starts", runner->name);
    dfg_endpoint_parse_list(connection->endpoints, &connection->count,
                            runner->options.connection.endpoints, false, &err);
    dfg_sweep_in(&runner->world, runner->report, &runner->options, connection, NULL);
    trace("%c ends with code %d: %s", runner->name, runner->report->result.code,
          runner->report->result.message);
    runner->state = FINISHED;
    check_result(runner);
}

void runner_start(struct runner *runner, enum defrag_command command, int64_t at)
{
    static char stacks[RUNNERS][STACK_SIZE];

    runner->world =
        (struct dfg_world){ start, abandon, yield, now, date, draw, read_disk, sync_disk };
    runner->name = (char)('A' + (runner - sim.runners));
    runner->clock_error = one_in(4) ? between(-3 * 3600, 3 * 3600) : 0;
    runner->options.caller.cancel = &runner->cancel;
    if (sim.hooks)
        add_hooks(runner);
    defrag_options_observe(&runner->options, observe, runner);
    runner->report = dfg_report_new(command, &runner->options, 0);
    runner->state = RUNNING;
    runner->started_at = runner->wakes_at = at;
    getcontext(&runner->context);
    runner->context.uc_stack =
        (stack_t){ .ss_sp = stacks[runner - sim.runners], .ss_size = STACK_SIZE };
    runner->context.uc_link = &scheduler;
    makecontext(&runner->context, runner_main, 0);
}

static void tell_caller(struct request *request, enum dfg_fault fault)
{
    struct dfg_call *call = request->call;

    if (!call)
        return;
    end_call(call, fault);
    if (!fault) {
        call->reply = request->reply;
        request->reply = NULL;
    }
    if ((fault && fault < DFG_FAULT_REFUSED) || request->rpc == DFG_RPC_DEFRAGMENT)
        trace("%c's %s to %s: %s", request->runner->name, dfg_rpc_name(request->rpc),
              request->node->name, fault ? call->cause : "ok");
    check_reply(request);
    request->call = NULL;
    request->runner->wakes_at = sim.now;
}

static void retire(struct request *request)
{
    protobuf_c_message_free_unpacked(request->message, NULL);
    protobuf_c_message_free_unpacked(request->reply, NULL);
    *request = (struct request){ 0 };
    while (sim.request_slots > 0 && !sim.requests[sim.request_slots - 1].used)
        sim.request_slots--;
}

static void move_along(struct request *request)
{
    if (!request->arrived && request->due <= sim.now) {
        request->arrived = true;
        request->due = NEVER;
        if (!is_down(request->node))
            check_arrival(request);
        if (request->reply_lost && one_in(2))
            tell_caller(request, DFG_FAULT_UNCERTAIN);
    }
    if (request->arrived && !request->answered && (is_down(request->node) || serve(request))) {
        request->answered = true;
        request->due = sim.now + between(1, sim.latency) + request->node->slowness;
        if (is_down(request->node))
            request->fault = DFG_FAULT_UNCERTAIN;
        spring_ambush(request);
    }

    bool back = request->answered && request->due <= sim.now;
    if (back && !request->reply_lost && request->fault != DFG_FAULT_TIMEOUT)
        tell_caller(request, request->fault);
    else if (request->times_out <= sim.now)
        tell_caller(request, DFG_FAULT_TIMEOUT);
    if (request->arrived && !request->call)
        retire(request);
}

static int64_t earliest(int64_t one, int64_t other)
{
    return other > sim.now && other < one ? other : one;
}

static int64_t next_moment(void)
{
    int64_t next = model_next_change();

    for (int i = 0; i < sim.request_slots; i++)
        if (sim.requests[i].used)
            next = earliest(earliest(next, sim.requests[i].due), sim.requests[i].times_out);
    for (int i = 0; i < MAX_FAULTS; i++)
        next = earliest(next, sim.faults[i].at);
    for (struct runner *runner = sim.runners; runner < sim.runners + RUNNERS; runner++)
        if (runner->state == RUNNING)
            next = earliest(next, runner->wakes_at > runner->suspended_until
                                      ? runner->wakes_at
                                      : runner->suspended_until);
    return next;
}

static bool resume_runners(void)
{
    bool any_running = false;

    for (struct runner *runner = sim.runners; runner < sim.runners + RUNNERS; runner++) {
        while (runner->state == RUNNING && runner->wakes_at <= sim.now &&
               runner->suspended_until <= sim.now)
            swapcontext(&scheduler, &(starting = runner)->context);
        any_running |= runner->state == RUNNING;
    }
    return any_running;
}

void run_until_quiet(void)
{
    for (;;) {
        for (int i = 0; i < MAX_FAULTS; i++)
            if (sim.faults[i].at == sim.now)
                strike(&sim.faults[i]);
        model_advance();
        for (int i = 0; i < sim.request_slots; i++)
            if (sim.requests[i].used)
                move_along(&sim.requests[i]);
        if (!resume_runners() && sim.request_slots == 0)
            return;
        sim.now = next_moment();
        expect(sim.now < LONGEST_PLAY, "every run ends");
        if (sim.now >= LONGEST_PLAY)
            exit(EXIT_FAILURE);
    }
}
