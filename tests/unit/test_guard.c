/* When the guard runs again, after a run that did not help. */
#include "core/guard.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define INTERVAL (30 * DFG_SECOND)
#define HOUR (3600 * DFG_SECOND)
#define QUOTA (2 * DFG_GIB)
#define SHARE(percent) (QUOTA / 100 * (percent))

static struct dfg_pressure at(int size, int in_use)
{
    return (struct dfg_pressure){ .answered = true,
                                  .nospace = size == 100,
                                  .available = 3,
                                  .above = size > 80 ? 3 : 0,
                                  .data_above = in_use > 80,
                                  .size = SHARE(size),
                                  .in_use = SHARE(in_use),
                                  .quota = QUOTA };
}

static bool acts_after(struct dfg_pressure left, bool froze, struct dfg_pressure now, int probes)
{
    struct dfg_backoff backoff = { 0 };

    for (int i = 0; i < 10; i++)
        dfg_guard_back_off(&backoff, &left, froze, 0, INTERVAL);
    return dfg_guard_acts(&backoff, &now, probes * INTERVAL, INTERVAL);
}

static int runs_in_a_day(struct dfg_pressure pressure, bool freezes)
{
    struct dfg_backoff backoff = { 0 };
    int runs = 0;

    for (int64_t now = 0; now < 24 * HOUR; now += INTERVAL) {
        if (dfg_guard_acts(&backoff, &pressure, now, INTERVAL)) {
            dfg_guard_back_off(&backoff, &pressure, freezes, now, INTERVAL);
            runs++;
        }
    }
    return runs;
}

static void it_backs_off_to_an_hour(void **unused)
{
    (void)unused;
    assert_int_equal(runs_in_a_day(at(80, 80), false), 0);
    assert_int_equal(runs_in_a_day(at(85, 85), false), 29);
    assert_int_equal(runs_in_a_day(at(100, 99), true), 24);
}

static void growth_ends_the_backoff(void **unused)
{
    (void)unused;
    assert_false(acts_after(at(90, 84), false, at(90, 86), 1));
    assert_true(acts_after(at(90, 84), false, at(90, 89), 1));
    assert_true(acts_after(at(90, 78), false, at(90, 81), 1));
    assert_true(acts_after(at(90, 20), false, at(92, 20), 1));
    assert_true(acts_after(at(99, 99), false, at(100, 99), 1));
}

static void so_does_a_new_chance(void **unused)
{
    struct dfg_pressure full = at(100, 99), changed[] = { full, full, full, full };

    (void)unused;
    changed[0].available--;
    assert_true(acts_after(changed[0], false, full, 1));
    assert_false(acts_after(changed[0], true, full, 1));
    changed[1].held = true;
    assert_true(acts_after(changed[1], false, full, 1));
    changed[2].quota *= 2;
    assert_true(acts_after(full, true, changed[2], 1));
    changed[3].revision++;
    assert_false(acts_after(full, false, changed[3], 9));
    assert_true(acts_after(full, false, changed[3], 10));
    assert_true(acts_after(full, true, at(100, 50), 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(it_backs_off_to_an_hour),
                                        cmocka_unit_test(growth_ends_the_backoff),
                                        cmocka_unit_test(so_does_a_new_chance) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
