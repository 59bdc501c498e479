/* Traces the runners' events, and checks the order of the steps that they name. */
#include "sim.h"

#define STEP(name) (1U << DEFRAG_STEP_##name)
#define READING (STEP(CONNECT) | STEP(PROBE))
#define ON_A_MEMBER (STEP(HAND_OVER) | STEP(BEFORE_MEMBER) | STEP(DEFRAGMENT))

static unsigned steps_of(enum defrag_command command)
{
    if (command == DEFRAG_RUN)
        return ~STEP(OTHER);
    return command == DEFRAG_HOLD ? READING | STEP(WAIT) | STEP(LOCK) : READING;
}

static void check_step(struct runner *runner, unsigned step)
{
    const struct dfg_sweep_settings *settings = &runner->options.sweep;
    unsigned seen = runner->steps_seen;

    expect(step & steps_of(runner->report->command), "an event names a step of its command");
    if (step & (STEP(COMPACT) | ON_A_MEMBER))
        expect(!settings->snapshot || seen & STEP(SNAPSHOT), "events: the snapshot comes first");
    if (step == STEP(COMPACT))
        expect(settings->compaction && !(seen & ON_A_MEMBER),
               "events: a compaction comes before the members");
    if (step == STEP(DEFRAGMENT))
        expect(!settings->hooks.before || (runner->node && sim.turns.began_full) ||
                   seen & STEP(BEFORE_MEMBER),
               "events: the hook comes before the member");
    if (step == STEP(REST))
        expect(runner->node || seen & STEP(DEFRAGMENT), "events: a rest comes after a member");
    runner->steps_seen |= step;
}

void observe(void *context, const struct defrag_event *event)
{
    struct runner *runner = context;

    if (event->kind != DEFRAG_EVENT_TICK)
        trace("%c: %s%s%s", runner->name, event->member ? event->member : "",
              event->member ? ": " : "", event->text);
    if (!runner->killed)
        check_step(runner, 1U << event->step);
}
