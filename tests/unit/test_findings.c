/* What we conclude from sizes, history and keys, apart from the words for it. */
#include "unit.h"

#include "core/diagnosis.h"
#include "core/findings.h"
#include "report/report.h"

#define MIB(count) ((count)*DFG_MIB)
#define READ_ALL(mib) .bytes = MIB(mib), .all_read = true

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

TEST(a_filling_is_named_only_where_the_evidence_shows_it)
{
    static const struct {
        const char *name;
        enum dfg_filling filling;
        struct dfg_evidence evidence; /* The limit is 100 MiB. */
    } rows[] = {
        { "more keys than fit, however many are left",
          DFG_LIVE_DATA,
          { .kept_revisions = 9, .bytes = MIB(101) } },
        { "a scan cut short", DFG_FILLING_UNKNOWN, { .kept_revisions = 9, .bytes = MIB(25) } },
        { "a scan cut short, on fresh sizes",
          DFG_FILLING_UNKNOWN,
          { .ever_compacted = true, .sizes_fresh = true, .bytes = MIB(25) } },
        { "a scan cut short, but a fresh copy is too big",
          DFG_LIVE_DATA,
          { .ever_compacted = true, .rewritten = true } },
        { "a history that cannot be read", DFG_FILLING_UNKNOWN, { .kept_revisions = DFG_UNKNOWN } },
        { "few keys, never compacted", DFG_HISTORY, { .kept_revisions = 9, READ_ALL(50) } },
        { "few keys, on fresh sizes",
          DFG_HISTORY,
          { .kept_revisions = 9, .ever_compacted = true, .sizes_fresh = true, READ_ALL(1) } },
        { "few keys, on sizes that may be stale",
          DFG_HISTORY_OR_STALE,
          { .kept_revisions = 9, .ever_compacted = true, READ_ALL(1) } },
        { "keys that may not fit", DFG_HISTORY_AND_DATA, { .kept_revisions = 9, READ_ALL(51) } },
        { "so many keys that their headers count",
          DFG_HISTORY_AND_DATA,
          { .kept_revisions = 9, .keys = 1000000, READ_ALL(1) } },
        { "keys that were only ever created",
          DFG_LIVE_DATA,
          { .kept_revisions = 9, .only_created = true, READ_ALL(80) } },
        { "few keys, just compacted", DFG_STALE_SIZES, { .ever_compacted = true, READ_ALL(1) } },
        { "many keys, just compacted",
          DFG_PERHAPS_STALE,
          { .ever_compacted = true, READ_ALL(80) } },
        { "many keys, and no history on fresh sizes",
          DFG_LIVE_DATA,
          { .ever_compacted = true, .sizes_fresh = true, READ_ALL(80) } },
        { "few keys, and no history on fresh sizes",
          DFG_HELD_PAGES,
          { .ever_compacted = true, .sizes_fresh = true, READ_ALL(1) } },
        { "a backup, which history would not explain away",
          DFG_BACKUP,
          { .kept_revisions = 9, .backup = true, READ_ALL(1) } },
        { "a backup, and more keys than fit",
          DFG_LIVE_DATA,
          { .backup = true, .bytes = MIB(101) } },
    };

    EACH_CASE (row, rows) {
        struct dfg_evidence evidence = row->evidence;

        evidence.limit = MIB(100);
        if (dfg_diagnose(&evidence) != row->filling)
            fail_msg("%s: got %d", row->name, dfg_diagnose(&evidence));
    }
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
        cmocka_unit_test(a_filling_is_named_only_where_the_evidence_shows_it),
        cmocka_unit_test(the_member_named_as_full_is_the_one_with_the_alarm),
        cmocka_unit_test(sizes_are_judged_at_their_edges),
        cmocka_unit_test(the_member_nearest_its_quota_is_named),
        cmocka_unit_test(an_inflight_key_is_left_over_only_once_its_member_is_seen_healthy),
        cmocka_unit_test(history_is_judged_by_who_should_compact_it),
        cmocka_unit_test(a_report_never_ends_before_it_began),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
