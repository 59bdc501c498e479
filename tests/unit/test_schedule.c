#include "unit.h"

#include "core/schedule.h"

#define HOUR INT64_C(3600)
#define NONE DFG_UNKNOWN

enum kind { HOURLY = 1, WHEN = 2, ALLOW = 4, SUSPEND = 8, STRICT = 16 };
enum sight { UNSEEN, TIDY, FRAGMENTED, NEAR_QUOTA, FULL, QUOTA_UNKNOWN, UNLIMITED, ONLY_LEARNER };

static struct dfg_policy policy_of(unsigned kind)
{
    struct dfg_policy policy = {
        .scheduled = kind & HOURLY,
        .free_space_above = kind & WHEN ? 100 : 0,
        .quota_usage_above = kind & WHEN ? 80 : 0,
        .min_interval = HOUR,
        .starting_deadline = kind & STRICT ? 60 : NONE,
        .suspend = kind & SUSPEND,
        .allow_concurrent = kind & ALLOW,
    };
    struct defrag_error err;

    assert_int_equal(dfg_cron_parse(&policy.cron, "@hourly", &err), DEFRAG_OK);
    return policy;
}

/* TIDY stands exactly at both thresholds. */
static const struct dfg_cluster *cluster_of(enum sight sight)
{
    static struct dfg_cluster cluster;
    struct dfg_member *member = &cluster.members[0];

    cluster.count = 1;
    cluster.alarm_count = sight == FULL;
    dfg_member_init(member, 1);
    member->learner = sight == ONLY_LEARNER;
    member->quota = sight == QUOTA_UNKNOWN ? NONE : sight == UNLIMITED ? DFG_NO_QUOTA : 1000;
    member->seen.answered = true;
    member->seen.db_size = 800 + (sight == NEAR_QUOTA);
    member->seen.in_use = member->seen.db_size - 100 - (sight == FRAGMENTED || member->learner);
    return sight == UNSEEN ? NULL : &cluster;
}

TEST(test_verdicts)
{
    /* clang-format off */
    static const struct {
        const char *name;
        unsigned kind;
        enum sight sight;
        struct dfg_policy_past past; /* created, last tick, not before, last run, fruitless, active */
        int64_t now;
        struct dfg_policy_verdict verdict;
    } cases[] = {
        { "not for a tick before its creation", HOURLY, UNSEEN, { HOUR, NONE, NONE, NONE, 0, 0 },
          HOUR + 5, { DFG_POLICY_NOT_YET, NONE, 2 * HOUR } },
        { "on the tick", HOURLY, UNSEEN, { 0, NONE, HOUR, NONE, 0, 0 },
          HOUR, { DFG_POLICY_FIRES, HOUR, 2 * HOUR } },
        { "once for each tick", HOURLY, UNSEEN, { 0, HOUR, NONE, NONE, 0, 0 },
          HOUR, { DFG_POLICY_NOT_YET, NONE, 2 * HOUR } },
        { "not again after the clock stepped back", HOURLY, UNSEEN, { 0, HOUR, NONE, NONE, 0, 0 },
          HOUR - 9, { DFG_POLICY_NOT_YET, NONE, 2 * HOUR } },
        { "only the last missed tick", HOURLY, UNSEEN, { 0, HOUR, NONE, NONE, 0, 0 },
          900 * HOUR + 5, { DFG_POLICY_FIRES, 900 * HOUR, 901 * HOUR } },
        { "within the deadline", HOURLY | STRICT, UNSEEN, { 0, NONE, NONE, NONE, 0, 0 },
          HOUR + 60, { DFG_POLICY_FIRES, HOUR, 2 * HOUR } },
        { "past the deadline", HOURLY | STRICT, UNSEEN, { 0, NONE, NONE, NONE, 0, 0 },
          HOUR + 61, { DFG_POLICY_MISSED, HOUR, 2 * HOUR } },
        { "a tick from before an edit", HOURLY, UNSEEN, { 0, NONE, HOUR + 1, NONE, 0, 0 },
          HOUR + 9, { DFG_POLICY_VOID, HOUR, 2 * HOUR } },
        { "suspended", HOURLY | WHEN | SUSPEND, FULL, { 0, NONE, NONE, NONE, 0, 0 },
          HOUR, { DFG_POLICY_SUSPENDED, NONE, NONE } },
        { "Forbid uses up the tick", HOURLY, UNSEEN, { 0, NONE, NONE, NONE, 0, 1 },
          HOUR, { DFG_POLICY_BUSY, HOUR, 2 * HOUR } },
        { "Allow", HOURLY | ALLOW, UNSEEN, { 0, NONE, NONE, NONE, 0, 9 },
          HOUR, { DFG_POLICY_FIRES, HOUR, 2 * HOUR } },
        { "Allow has a limit", HOURLY | ALLOW, UNSEEN, { 0, NONE, NONE, NONE, 0, 10 },
          HOUR, { DFG_POLICY_BUSY, HOUR, 2 * HOUR } },
        { "a plain schedule never rests", HOURLY, UNSEEN, { 0, HOUR, NONE, HOUR, 5, 0 },
          2 * HOUR, { DFG_POLICY_FIRES, 2 * HOUR, 3 * HOUR } },
        { "the tick stays open for the look", HOURLY | WHEN, UNSEEN, { 0, NONE, NONE, NONE, 0, 0 },
          HOUR, { DFG_POLICY_MUST_PROBE, NONE, HOUR } },
        { "the look uses it up", HOURLY | WHEN, TIDY, { 0, NONE, NONE, NONE, 0, 0 },
          HOUR, { DFG_POLICY_NOT_MET, HOUR, 2 * HOUR } },
        { "no look between ticks", HOURLY | WHEN, FULL, { 0, HOUR, NONE, NONE, 0, 0 },
          HOUR + 5, { DFG_POLICY_NOT_YET, NONE, 2 * HOUR } },
        { "a fruitless run costs a tick", HOURLY | WHEN, FRAGMENTED, { 0, HOUR, NONE, HOUR, 1, 0 },
          2 * HOUR, { DFG_POLICY_RESTING, 2 * HOUR, 3 * HOUR } },
        { "but not two", HOURLY | WHEN, FRAGMENTED, { 0, 2 * HOUR, NONE, HOUR, 1, 0 },
          3 * HOUR, { DFG_POLICY_FIRES, 3 * HOUR, 4 * HOUR } },
        { "when alone adds no second run", WHEN | ALLOW, FULL, { 0, NONE, NONE, NONE, 0, 1 },
          HOUR, { DFG_POLICY_BUSY, NONE, NONE } },
        { "within minInterval", WHEN, FRAGMENTED, { 0, 9, NONE, 9, 0, 0 },
          HOUR + 8, { DFG_POLICY_RESTING, NONE, NONE } },
        { "after minInterval", WHEN, FRAGMENTED, { 0, 9, NONE, 9, 0, 0 },
          HOUR + 9, { DFG_POLICY_FIRES, HOUR + 9, NONE } },
        { "NOSPACE does not wait for it", WHEN, FULL, { 0, 9, NONE, 9, 0, 0 },
          69, { DFG_POLICY_FIRES, 69, NONE } },
    };
    /* clang-format on */

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_policy policy = policy_of(cases[i].kind);
        struct dfg_policy_verdict got =
            dfg_policy_decide(&policy, &cases[i].past, cluster_of(cases[i].sight), cases[i].now);

        if (got.firing != cases[i].verdict.firing || got.tick != cases[i].verdict.tick ||
            got.next != cases[i].verdict.next)
            fail_msg("%s: got %s, tick %" PRId64 ", next %" PRId64, cases[i].name,
                     dfg_firing_reason(got.firing), got.tick, got.next);
    }
}

TEST(test_when)
{
    static const enum dfg_firing expected[] = {
        [UNSEEN] = DFG_POLICY_MUST_PROBE, [TIDY] = DFG_POLICY_NOT_MET,
        [FRAGMENTED] = DFG_POLICY_FIRES,  [NEAR_QUOTA] = DFG_POLICY_FIRES,
        [FULL] = DFG_POLICY_FIRES,        [QUOTA_UNKNOWN] = DFG_POLICY_NO_QUOTA,
        [UNLIMITED] = DFG_POLICY_NOT_MET, [ONLY_LEARNER] = DFG_POLICY_NOT_MET,
    };
    const struct dfg_policy_past past = { 0, NONE, NONE, NONE, 0, 0 };
    struct dfg_policy policy = policy_of(WHEN);

    for (enum sight sight = UNSEEN; sight < DFG_COUNT(expected); sight++)
        if (dfg_policy_decide(&policy, &past, cluster_of(sight), 1).firing != expected[sight])
            fail_msg("sight %d", sight);
}

TEST(test_backing_off)
{
    static const struct {
        int64_t min_interval, fruitless;
        bool nospace;
        int64_t rest;
    } cases[] = {
        { HOUR, 0, false, HOUR },
        { HOUR, 3, false, 8 * HOUR },
        { HOUR, 5, false, 24 * HOUR },
        { HOUR, INT32_MAX, false, 24 * HOUR },
        { 48 * HOUR, 3, false, 48 * HOUR },
        { HOUR, 1, true, 120 },
        { HOUR, 9, true, 900 },
        { 5, 0, true, 5 },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_policy_past past = { 0, 0, NONE, 0, cases[i].fruitless, 0 };
        struct dfg_policy policy = policy_of(WHEN);

        policy.min_interval = cases[i].min_interval;
        assert_int_equal(dfg_policy_rest_ends(&policy, &past, cases[i].nospace), cases[i].rest);
    }
}

TEST(test_times_in_the_future)
{
    enum { NOW = 10 * HOUR, AHEAD = NOW + 720 * HOUR };
    /* clang-format off */
    static const struct {
        const char *name;
        struct dfg_policy_past stored;
        int64_t last_tick, not_before, last_run;
    } cases[] = {
        { "clocks may differ", { 0, NOW + 60, AHEAD, NOW + 60, 0, 0 }, NOW + 60, AHEAD, NOW + 60 },
        { "the last tick", { 0, NOW + 61, AHEAD, HOUR, 0, 0 }, NOW, NONE, HOUR },
        { "the last run", { 0, HOUR, NONE, AHEAD, 3, 0 }, HOUR, NONE, NONE },
        { "the creation", { AHEAD, NONE, AHEAD, NONE, 0, 0 }, NOW, NONE, NONE },
        { "the creation counts once", { AHEAD, HOUR, NONE, NONE, 0, 0 }, HOUR, NONE, NONE },
    };
    /* clang-format on */

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_policy_past got = dfg_policy_without_future(cases[i].stored, NOW);

        if (got.last_tick != cases[i].last_tick || got.not_before != cases[i].not_before ||
            got.last_run != cases[i].last_run)
            fail_msg("%s", cases[i].name);
    }
}

TEST(test_instructions)
{
    static const struct {
        struct dfg_run_and_policy facts;
        enum dfg_instruction instruction;
    } cases[] = {
        { { .edited = false }, DFG_RUN_GOES_ON },
        { { .suspended = true }, DFG_RUN_IS_HELD },
        { { .suspended = true, .invalid = true, .edited = true }, DFG_RUN_IS_HELD },
        { { .suspended = true, .changed_cluster = true }, DFG_RUN_GOES_ON },
        { { .edited = true }, DFG_RUN_IS_UPDATED },
        { { .edited = true, .changed_cluster = true }, DFG_RUN_IS_UPDATED },
        { { .edited = true, .invalid = true }, DFG_RUN_GOES_ON },
        { { .edited = true, .other_cluster = true }, DFG_RUN_IS_CANCELLED },
        { { .edited = true, .other_cluster = true, .changed_cluster = true }, DFG_RUN_GOES_ON },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++)
        if (dfg_run_instruction(cases[i].facts) != cases[i].instruction)
            fail_msg("case %zu", i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_verdicts),     cmocka_unit_test(test_when),
        cmocka_unit_test(test_backing_off),  cmocka_unit_test(test_times_in_the_future),
        cmocka_unit_test(test_instructions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
