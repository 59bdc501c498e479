#include "unit.h"

#include "core/schedule.h"

#define FRIDAY_NOON 1710504000 /* 2024-03-15T12:00:00Z */

static struct dfg_cron parsed(const char *text)
{
    struct defrag_error err;
    struct dfg_cron cron;

    if (dfg_cron_parse(&cron, text, &err) != DEFRAG_OK)
        fail_msg("\"%s\": %s", text, err.message);
    return cron;
}

TEST(test_next_two_ticks)
{
    static const char *const cases[][3] = {
        { "* * * * *", "2024-03-15T12:01", "2024-03-15T12:02" },
        { "\t30  02 * * *\n", "2024-03-16T02:30", "2024-03-17T02:30" },
        { "40/15 +13 ? * ?", "2024-03-15T13:40", "2024-03-15T13:55" },
        { "0 9-17/4 * * *", "2024-03-15T13:00", "2024-03-15T17:00" },
        { "7,,3 0 * * *", "2024-03-16T00:03", "2024-03-16T00:07" },
        { "0 0 * * 7", "2024-03-17T00:00", "2024-03-24T00:00" },
        { "0 0 * * 6-7", "2024-03-16T00:00", "2024-03-17T00:00" },
        { "0 0 * * 1/3", "2024-03-18T00:00", "2024-03-21T00:00" },
        { "0 0 * * 4/3", "2024-03-21T00:00", "2024-03-28T00:00" },
        { "0 0 * Dec mon-TUE", "2024-12-02T00:00", "2024-12-03T00:00" },
        { "0 0 31 * *", "2024-03-31T00:00", "2024-05-31T00:00" },
        { "0 0 29 feb *", "2028-02-29T00:00", "2032-02-29T00:00" },
        /* Two restricted day fields are alternatives, and only a plain star restricts nothing. */
        { "0 0 20 * MON", "2024-03-18T00:00", "2024-03-20T00:00" },
        { "0 0 */1 * MON", "2024-03-18T00:00", "2024-03-25T00:00" },
        { "0 0 */2 * MON", "2024-03-17T00:00", "2024-03-18T00:00" },
        { "0 0 30 2 MON", "2025-02-03T00:00", "2025-02-10T00:00" },
        { "@hourly", "2024-03-15T13:00", "2024-03-15T14:00" },
        { " @weekly ", "2024-03-17T00:00", "2024-03-24T00:00" },
        { "@monthly", "2024-04-01T00:00", "2024-05-01T00:00" },
        { "@annually", "2025-01-01T00:00", "2026-01-01T00:00" },
        { "@every 36h", "2024-03-17T00:00", "2024-03-18T12:00" },
        { "@every 5ms", "2024-03-15T12:00:01", "2024-03-15T12:00:02" },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_cron cron = parsed(cases[i][0]);
        int64_t tick = FRIDAY_NOON;

        for (size_t n = 1; n <= 2; n++)
            if (!dfg_starts_with(dfg_date_words(tick = dfg_cron_next(&cron, tick)).text,
                                 cases[i][n]))
                fail_msg("\"%s\": tick %zu is %s", cases[i][0], n, dfg_date_words(tick).text);
    }
}

TEST(test_refusals)
{
    static const char *const cases[][2] = {
        { "", "not 0" },
        { "0 0 0 * * *", "not 6" },
        { "61 * * * *", "bad minute \"61\"" },
        { "* 24 * * *", "bad hour" },
        { "* 20-4 * * *", "rising range" },
        { "* * L * *", "bad day of month" },
        { "* * * 0 *", "bad month" },
        { "* * * january *", "bad month" },
        { "* * * * 8", "bad day of week" },
        { "* * * * fri-sun", "bad day of week" },
        { "1/0 * * * *", "bad minute" },
        { "1/2/3 * * * *", "bad minute" },
        { "1-2-3 * * * *", "bad minute" },
        { "-5 * * * *", "bad minute" },
        { "99999999999999999999 * * * *", "bad minute" },
        { "0 0 31 apr,jun *", "never fire" },
        { "0 , * * *", "never fire" },
        { "CRON_TZ=Europe/Oslo 0 3 * * *", "time zone" },
        { "@reboot", "is not @hourly" },
        { "@every 2d", "a duration" },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct defrag_error err = { 0 };
        struct dfg_cron cron;

        if (dfg_cron_parse(&cron, cases[i][0], &err) != DEFRAG_EINVAL ||
            !strstr(err.message, cases[i][1]))
            fail_msg("\"%s\": got \"%s\"", cases[i][0], err.message);
    }
}

TEST(test_2100_is_no_leap_year)
{
    struct dfg_cron cron = parsed("0 0 29 2 *");

    assert_string_equal(dfg_date_words(dfg_cron_next(&cron, 3981312000)).text,
                        "2104-02-29T00:00:00Z");
}

TEST(test_the_latest_tick_is_the_last_of_all_the_next)
{
    static const char *const schedules[] = { "*/7 */5 * * *", "59 23 31 * 3", "@every 97m",
                                             "0 0 1 4 *" };
    unsigned seed = 1;

    for (size_t i = 0; i < 400; i++) {
        struct dfg_cron cron = parsed(schedules[i % DFG_COUNT(schedules)]);
        int64_t since = FRIDAY_NOON + rand_r(&seed) % 3000000;
        int64_t now = since - 60 + (rand_r(&seed) % 3000000 >> rand_r(&seed) % 12);
        int64_t last = DFG_UNKNOWN;

        for (int64_t tick = since; (tick = dfg_cron_next(&cron, tick)) <= now;)
            last = tick;
        assert_int_equal(dfg_cron_latest(&cron, since, now), last);
        if (last != DFG_UNKNOWN)
            assert_int_equal(dfg_cron_latest(&cron, since, last), last);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_next_two_ticks),
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_2100_is_no_leap_year),
        cmocka_unit_test(test_the_latest_tick_is_the_last_of_all_the_next),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
