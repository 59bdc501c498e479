/* The record of the last sweep, and the forecasts that are made from it. */
#include "unit.h"

#include "core/forecast.h"

#define DAY INT64_C(86400)
#define NOW INT64_C(1800000000)

#define VALUE(head, member) "{" head ",\"members\":[" member "]}"
#define WHEN "\"finishedAt\":\"2027-01-15T08:00:00Z\""
#define HEAD "\"version\":1,\"clusterID\":\"c1\"," WHEN
#define MEMBER(id, pause, size)                                                                    \
    "{\"id\":" id "," WHEN ",\"pauseMilliseconds\":" pause                                         \
    ",\"inUseBefore\":9,\"inUseAfter\":" size "}"
#define GOOD MEMBER("\"a\"", "5", "8")

static struct dfg_cluster cluster;

/* Members 1 and 2 hold this much under a quota of 1000 MiB. */
static void build(int64_t live_mib)
{
    cluster = (struct dfg_cluster){ .count = 2, .date = NOW };
    for (size_t i = 0; i < cluster.count; i++) {
        struct dfg_member *member = &cluster.members[i];

        dfg_member_init(member, i + 1);
        member->quota = 1000 * DFG_MIB;
        member->seen.answered = true;
        member->seen.db_size = member->seen.in_use = live_mib * DFG_MIB;
    }
}

static void remember(uint64_t id, int64_t age, int64_t pause, int64_t before_mib, int64_t after_mib)
{
    cluster.last_sweep.present = true;
    cluster.last_sweep.members[cluster.last_sweep.count++] = (struct dfg_past_defrag){
        id, NOW - age, pause, before_mib * DFG_MIB, after_mib * DFG_MIB, 0
    };
}

static void defragment(struct dfg_member *member, int64_t pause)
{
    member->record.outcome = DEFRAG_DEFRAGMENTED;
    member->record.finished_at = NOW;
    member->record.pause_ms = pause;
    member->record.in_use_before = member->seen.in_use + 1;
}

static struct dfg_forecast forecast(void)
{
    return dfg_forecast_for(&cluster, &cluster.members[0], cluster.members[0].seen.in_use);
}

TEST(a_pause_is_scaled_to_todays_size)
{
    static const struct {
        const char *name;
        int64_t pause, before, after, live, expected; /* 0 if the last sweep is not used. */
    } rows[] = {
        { "unchanged", 1000, 200, 200, 200, 1000 },
        { "doubled", 1000, 200, 200, 400, 2000 },
        { "halved", 1000, 400, 400, 200, 500 },
        { "packed by the last sweep", 1000, 400, 200, 200, 1000 },
        { "loose again", 1000, 400, 200, 400, 1000 },
        { "loose and doubled", 1000, 400, 200, 800, 2000 },
        { "the size before was stale", 1000, 900, 200, 400, 2000 },
        { "a backup held it open", 600000, 200, 200, 200, 0 },
        { "too fast to be true", 2, 200, 200, 200, 0 },
        { "the store was empty", 15, 0, 0, 500, 0 },
    };

    EACH_CASE (row, rows) {
        build(row->live);
        remember(1, DAY, row->pause, row->before, row->after);

        struct dfg_forecast got = forecast();
        int64_t pause = got.basis == DEFRAG_BASIS_LAST_SWEEP ? got.pause_ms : 0;
        if (llabs(pause - row->expected) > row->expected / 50)
            fail_msg("%s: got %" PRId64 "ms", row->name, pause);
        if (pause)
            assert_true(got.low_ms < pause && pause < got.high_ms && got.high_ms <= 3 * got.low_ms);
    }
}

/* For 200 MiB the default rate gives 2020 ms. */
TEST(one_stall_does_not_set_the_forecast)
{
    static const struct {
        const char *name;
        int64_t age, own, own_earlier, peer, expected; /* 0 for no such pause. */
    } rows[] = {
        { "its peer was quick", DAY, 7000, 0, 900, 900 },
        { "so was it, the time before", DAY, 7000, 800, 0, 800 },
        { "there is no other pause", DAY, 7000, 0, 0, 2020 },
        { "a peer stalled", DAY, 900, 0, 7000, 900 },
        { "its disk is slow every time", DAY, 7000, 6900, 900, 6900 },
        { "all disks are", DAY, 7000, 0, 7100, 7000 },
        { "but that was long ago", 400 * DAY, 7000, 0, 7100, 2020 },
    };

    EACH_CASE (row, rows) {
        build(200);
        remember(1, row->age, row->own, 200, 200);
        cluster.last_sweep.members[0].earlier_pause_ms = row->own_earlier;
        if (row->peer)
            remember(2, row->age, row->peer, 200, 200);
        if (llabs(forecast().pause_ms - row->expected) > 2)
            fail_msg("%s: got %" PRId64 "ms", row->name, forecast().pause_ms);
    }
}

TEST(this_run_comes_first_then_the_members_own_entry_then_its_peers)
{
    build(200);
    remember(2, DAY, 1000, 200, 200);
    remember(3, DAY, 4000, 200, 200);
    remember(4, DAY, 4000, 200, 200);
    assert_in_range(forecast().pause_ms, 3000, 3001);
    remember(1, DAY, 2000, 200, 200);
    assert_in_range(forecast().pause_ms, 2000, 2001);
    defragment(&cluster.members[1], 700);
    assert_int_equal(forecast().pause_ms, 700);
}

TEST(the_quota_is_forecast_only_from_a_day_of_growth)
{
    static const struct {
        const char *name;
        int64_t age, before, after, live, days;
    } rows[] = {
        { "100 MiB a day", 2 * DAY, 200, 200, 400, 6 },
        { "exactly a day", DAY, 100, 100, 400, 2 },
        { "under a day", DAY - 1, 100, 100, 400, DFG_UNKNOWN },
        { "in the future", -2 * DAY, 200, 200, 400, DFG_UNKNOWN },
        { "shrunk", 2 * DAY, 500, 500, 400, DFG_UNKNOWN },
        { "its pages have only loosened", 2 * DAY, 400, 200, 400, DFG_UNKNOWN },
        { "over ten years", 30 * DAY, 399, 399, 400, DFG_UNKNOWN },
        { "full already", 2 * DAY, 200, 200, 1000, DFG_UNKNOWN },
    };

    EACH_CASE (row, rows) {
        build(row->live);
        remember(1, row->age, 1000, row->before, row->after);

        int64_t got = dfg_forecast_quota(&cluster, NOW);
        if (got != (row->days == DFG_UNKNOWN ? DFG_UNKNOWN : NOW + row->days * DAY))
            fail_msg("%s: got %" PRId64, row->name, got);
    }
}

TEST(the_first_member_to_fill_sets_the_date)
{
    build(400);
    remember(1, 2 * DAY, 1000, 200, 200);
    remember(2, 2 * DAY, 1000, 200, 200);
    cluster.members[1].quota = 600 * DFG_MIB;
    assert_int_equal(dfg_forecast_quota(&cluster, NOW), NOW + 2 * DAY);
    cluster.members[1].quota = DFG_NO_QUOTA;
    assert_int_equal(dfg_forecast_quota(&cluster, NOW), NOW + 6 * DAY);
    cluster.members[0].quota = DFG_UNKNOWN;
    assert_int_equal(dfg_forecast_quota(&cluster, NOW), DFG_UNKNOWN);
}

TEST(a_run_keeps_the_entries_of_present_members_that_it_left_alone)
{
    struct dfg_last_sweep sweep;

    build(200);
    for (uint64_t id = 1; id <= 3; id++)
        remember(id, DAY, 1000, 100, 100);
    assert_false(dfg_last_sweep_of_run(&sweep, &cluster, "here"));
    defragment(&cluster.members[1], 700);
    assert_true(dfg_last_sweep_of_run(&sweep, &cluster, "here"));
    assert_int_equal(sweep.finished_at, NOW);
    assert_int_equal(dfg_last_sweep_find(&sweep, 1)->finished_at, NOW - DAY);
    assert_int_equal(dfg_last_sweep_find(&sweep, 2)->pause_ms, 700);
    assert_null(dfg_last_sweep_find(&sweep, 3));
}

TEST(the_largest_record_is_read_back)
{
    struct dfg_last_sweep *sweep = &cluster.last_sweep, read;

    build(0);
    for (uint64_t i = 0; i < DFG_MAX_MEMBERS; i++)
        remember(UINT64_MAX - i, DAY, 3600000, 900000, 800000);
    sweep->finished_at = NOW;
    memset(sweep->host, '"', sizeof(sweep->host) - 1);

    char *text = dfg_last_sweep_print(sweep, "c1");
    dfg_last_sweep_parse(&read, text, strlen(text), "c1");
    free(text);
    assert_int_equal(read.finished_at, NOW);
    assert_string_equal(read.host, sweep->host);
    assert_memory_equal(read.members, sweep->members, sizeof(read.members));
}

TEST(a_value_is_taken_whole_or_not_at_all)
{
    static const struct {
        const char *text;
        size_t count;
    } rows[] = {
        { VALUE(HEAD, GOOD), 1 },
        { VALUE(HEAD ",\"newField\":[]", GOOD), 1 },
        { "", 0 },
        { "[]", 0 },
        { VALUE(HEAD, ""), 0 },
        { VALUE(HEAD, GOOD ",7"), 0 },
        { VALUE("\"version\":2,\"clusterID\":\"c1\"," WHEN, GOOD), 0 },
        { VALUE("\"version\":1,\"clusterID\":\"c2\"," WHEN, GOOD), 0 },
        { VALUE("\"version\":1,\"clusterID\":\"c1\"", GOOD), 0 },
        { VALUE(HEAD, MEMBER("\"m1\"", "5", "8")), 0 },
        { VALUE(HEAD, MEMBER("\"a\"", "-5", "8")), 0 },
        { VALUE(HEAD, MEMBER("\"a\"", "5", "9e18")), 0 },
    };

    EACH_CASE (row, rows) {
        struct dfg_last_sweep sweep;

        dfg_last_sweep_parse(&sweep, row->text, strlen(row->text), "c1");
        if (sweep.count != row->count || sweep.present != (row->count > 0))
            fail_msg("%s: got %zu members", row->text, sweep.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_is_scaled_to_todays_size),
        cmocka_unit_test(one_stall_does_not_set_the_forecast),
        cmocka_unit_test(this_run_comes_first_then_the_members_own_entry_then_its_peers),
        cmocka_unit_test(the_quota_is_forecast_only_from_a_day_of_growth),
        cmocka_unit_test(the_first_member_to_fill_sets_the_date),
        cmocka_unit_test(a_run_keeps_the_entries_of_present_members_that_it_left_alone),
        cmocka_unit_test(the_largest_record_is_read_back),
        cmocka_unit_test(a_value_is_taken_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
