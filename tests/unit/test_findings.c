/* What we conclude from sizes, history and keys, apart from the words for it. */
#include "unit.h"

#include "core/findings.h"
#include "report/report.h"

#define MIB(count) ((count)*DFG_MIB)

static struct dfg_cluster cluster;

/* Starts the cluster afresh where the ID is 1. Sizes are in MiB. */
static struct dfg_member *add(uint64_t id, int64_t size, int64_t in_use, int64_t quota)
{
    if (id == 1)
        memset(&cluster, 0, sizeof(cluster));

    struct dfg_member *member = &cluster.members[cluster.count++];
    dfg_member_init(member, id);
    member->seen.answered = true;
    member->seen.health = DEFRAG_HEALTHY;
    member->seen.db_size = MIB(size);
    member->seen.in_use = MIB(in_use);
    member->quota = quota == DFG_UNKNOWN || quota == DFG_NO_QUOTA ? quota : MIB(quota);
    member->record.reason = DFG_BELOW_THRESHOLD;
    return member;
}

TEST(the_remedy_is_the_least_that_makes_room)
{
    static const struct {
        const char *name;
        int64_t after[4]; /* A defragmentation, a compaction, one namespace's Events, and all. */
        const char *largest;
        enum dfg_filling filling;
        int64_t size;
        const char *events_of;
    } rows[] = {
        { "at the limit", { 100, 1, 1, 1 }, "shop", DFG_FREE_PAGES, 100, NULL },
        { "just above it", { 101, 100, 1, 1 }, "shop", DFG_HISTORY, 100, NULL },
        { "one namespace", { 120, 110, 50, 1 }, "shop", DFG_EVENTS, 50, "shop" },
        { "all namespaces", { 120, 110, 101, 9 }, "shop", DFG_EVENTS, 9, "*" },
        { "a name unfit for a shell", { 120, 110, 50, 1 }, "a;b", DFG_EVENTS, 1, "*" },
        { "too few Events", { 120, 110, 105, 101 }, "shop", DFG_LIVE_DATA, 110, NULL },
    };
    static struct dfg_contents contents = { .events.keys = 1 };

    EACH_CASE (row, rows) {
        contents.after.defragment = row->after[0];
        contents.after.compaction = row->after[1];
        contents.after.largest_events = row->after[2];
        contents.after.all_events = row->after[3];
        dfg_format(contents.events_culprit.namespace_name,
                   sizeof(contents.events_culprit.namespace_name), "%s", row->largest);

        struct dfg_remedy got = dfg_remedy_within(&contents, 100);
        if (got.filling != row->filling || got.size != row->size ||
            strcmp(got.events_of ? got.events_of : "", row->events_of ? row->events_of : "") != 0)
            fail_msg("%s: got %s", row->name, dfg_filling_name(got.filling));
    }
}

TEST(a_defragmentation_that_fell_short_is_not_advised_again)
{
    static const struct dfg_contents contents = { .after = { MIB(89), MIB(50) } };
    const struct dfg_sweep_settings settings = { .disalarm_threshold = 0.9 };
    struct dfg_member *member = add(1, 100, 99, 100);

    assert_int_equal(dfg_remedy_for(&cluster, NULL, &settings).filling, DFG_FILLING_UNKNOWN);
    assert_int_equal(dfg_remedy_for(&cluster, &contents, &settings).filling, DFG_FREE_PAGES);
    member->record.outcome = DEFRAG_DEFRAGMENTED;
    member->seen.db_size = member->record.size_after = MIB(91);
    assert_int_equal(dfg_remedy_for(&cluster, &contents, &settings).filling, DFG_HISTORY);
}

TEST(a_pass_yields_while_there_is_still_room)
{
    assert_false(dfg_pass_must_yield(1000, 990, 990, 990));
    assert_false(dfg_pass_must_yield(1000, 200, 590, 600));
    assert_true(dfg_pass_must_yield(1000, 200, 600, 601));
    assert_true(dfg_pass_must_yield(1000, 200, 200, 300));
}

TEST(the_member_named_as_full_is_the_one_with_the_alarm)
{
    const struct defrag_options options = { .sweep.disalarm_threshold = 0.9 };

    add(1, 100, 90, 100);
    assert_null(dfg_fullest_voter(&cluster, &options.sweep));
    add(2, 100, 95, 100);
    add(3, 100, 99, 100);
    add(4, 100, 100, 100)->learner = true;
    assert_int_equal(dfg_fullest_voter(&cluster, &options.sweep)->id, 3);
    dfg_cluster_add_alarm(&cluster, 2, false);
    assert_int_equal(dfg_fullest_voter(&cluster, &options.sweep)->id, 2);
    add(5, 100, 95, 50); /* The lowest quota decides what must fit. */
    assert_int_equal(dfg_fullest_voter(&cluster, &options.sweep)->id, 5);
}

TEST(sizes_are_judged_at_their_edges)
{
    static const struct {
        int64_t size, in_use, quota;
        unsigned pressure;
        bool passed_over, alert;
    } rows[] = {
        { 80, 80, 100, DFG_QUOTA_FINE, false, false },
        { 81, 80, 100, DFG_QUOTA_IN_USE, false, false },
        { 90, 81, 100, DFG_QUOTA_IN_USE, false, false },
        { 90, 80, 100, DFG_QUOTA_RECLAIMABLE, true, false },
        { 90, 90, DFG_UNKNOWN, DFG_QUOTA_FINE, false, false },
        { 90, 90, DFG_NO_QUOTA, DFG_QUOTA_FINE, false, false },
        { 20, 5, 2048, DFG_QUOTA_FINE, true, false },
        { 290, 100, 2048, DFG_QUOTA_FINE, true, false },
        { 202, 101, 2048, DFG_QUOTA_FINE, true, false },
        { 203, 101, 2048, DFG_QUOTA_FINE, true, true },
    };

    EACH_CASE (row, rows) {
        add(1, 1, 1, 100);
        add(2, row->size, row->in_use, row->quota);
        if (dfg_find_quota_pressure(&cluster).kind != row->pressure ||
            (dfg_find_passed_over(&cluster) != NULL) != row->passed_over ||
            (dfg_find_fragmentation_alert(&cluster) != NULL) != row->alert)
            fail_msg("%" PRId64 " MiB in use of %" PRId64, row->in_use, row->size);
    }
}

TEST(the_member_nearest_its_quota_is_named)
{
    add(1, 170, 170, 200);
    add(2, 87, 37, 100);
    add(3, 82, 82, 100);

    struct dfg_quota_finding finding = dfg_find_quota_pressure(&cluster);
    assert_int_equal(finding.member->id, 2);
    assert_int_equal(finding.percent, 87);
    assert_int_equal(finding.reclaimable, MIB(50));
}

TEST(an_inflight_key_is_left_over_only_once_its_member_is_seen_healthy)
{
    add(1, 1, 1, 100);
    add(2, 1, 1, 100)->seen.health = DEFRAG_CONNECTED;
    assert_int_equal(dfg_find_other_runner(&cluster), DFG_NO_RUNNER);
    cluster.inflight = (struct dfg_marker){ .present = true, .member = 1 };
    assert_int_equal(dfg_find_other_runner(&cluster), DFG_INFLIGHT_LEFT_OVER);
    cluster.inflight.member = 2;
    assert_int_equal(dfg_find_other_runner(&cluster), DFG_INFLIGHT_UNSETTLED);
    cluster.inflight.member = 0;
    assert_int_equal(dfg_find_other_runner(&cluster), DFG_INFLIGHT_UNSETTLED);
    cluster.lock.present = true;
    assert_int_equal(dfg_find_other_runner(&cluster), DFG_RUNNER_HOLDS_LOCK);
}

TEST(history_is_judged_by_who_should_compact_it)
{
    static const struct {
        int64_t kept; /* For 50 keys. */
        bool ever_compacted;
        enum dfg_kubernetes kubernetes;
        enum dfg_history_finding finding;
    } rows[] = {
        { 149, false, DFG_NOT_KUBERNETES, DFG_HISTORY_FINE },
        { 150, false, DFG_NOT_KUBERNETES, DFG_NOBODY_COMPACTS },
        { 1000000, true, DFG_NOT_KUBERNETES, DFG_HISTORY_FINE },
        { 1000001, true, DFG_NOT_KUBERNETES, DFG_NOBODY_COMPACTS },
        { 150, false, DFG_KUBERNETES, DFG_API_SERVER_HAS_NOT_COMPACTED },
        { 150, false, DFG_KUBERNETES_COMPACTING, DFG_HISTORY_FINE },
        { 1000001, true, DFG_KUBERNETES_COMPACTING, DFG_API_SERVER_KEEPS_TOO_MUCH },
    };

    EACH_CASE (row, rows)
        if (dfg_judge_history(row->kept, 50, row->ever_compacted, row->kubernetes) != row->finding)
            fail_msg("row %td", row - rows);
}

TEST(a_report_never_ends_before_it_began)
{
    const struct defrag_options options = { 0 };
    struct defrag_report *report = dfg_report_new(DEFRAG_RUN, &options, 1000);

    assert_non_null(report);
    dfg_report_end(report, DFG_COMPLETE, &report->result, 999);
    assert_int_equal(report->completed_at, 1000);
    dfg_report_end(report, DFG_COMPLETE, &report->result, 1001);
    assert_int_equal(report->completed_at, 1001);
    defrag_report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_remedy_is_the_least_that_makes_room),
        cmocka_unit_test(a_defragmentation_that_fell_short_is_not_advised_again),
        cmocka_unit_test(a_pass_yields_while_there_is_still_room),
        cmocka_unit_test(the_member_named_as_full_is_the_one_with_the_alarm),
        cmocka_unit_test(sizes_are_judged_at_their_edges),
        cmocka_unit_test(the_member_nearest_its_quota_is_named),
        cmocka_unit_test(an_inflight_key_is_left_over_only_once_its_member_is_seen_healthy),
        cmocka_unit_test(history_is_judged_by_who_should_compact_it),
        cmocka_unit_test(a_report_never_ends_before_it_began),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
