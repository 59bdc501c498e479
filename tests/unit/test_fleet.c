/* The rows of a fleet's status, their order, and the calls that lead to them. */
#include "unit.h"

#include "options/options.h"
#include "report/fleet.h"

static struct dfg_cluster cluster;

/* Three healthy members with a quota of 100 MiB. The last has these sizes, and the others 10/9. */
static void start_cluster(int64_t size_mib, int64_t in_use_mib)
{
    cluster = (struct dfg_cluster){ .count = 3 };
    for (size_t i = 0; i < 3; i++) {
        struct dfg_member *member = &cluster.members[i];

        dfg_member_init(member, i + 1);
        member->quota = 100 * DFG_MIB;
        member->seen.answered = true;
        member->seen.health = DEFRAG_HEALTHY;
        member->seen.db_size = (i == 2 ? size_mib : 10) * DFG_MIB;
        member->seen.in_use = (i == 2 ? in_use_mib : 9) * DFG_MIB;
    }
}

static struct defrag_cluster row_of(enum defrag_code code, enum dfg_reason reason)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_cluster row = dfg_fleet_row(&cluster, code, reason, &options->sweep, 0);

    defrag_options_free(options);
    return row;
}

TEST(test_state_and_next_step)
{
    enum twist { PLAIN, DUE, LOCKED, FULL, FULL_OF_UNKNOWN_QUOTA };
    static const struct {
        const char *name;
        int64_t size, in_use;
        enum twist twist;
        enum defrag_code code;
        enum dfg_reason reason;
        enum defrag_cluster_state state;
        enum defrag_next next;
    } cases[] = {
#define HEALTHY DEFRAG_OK, DFG_HEALTHY_CLUSTER, DEFRAG_CLUSTER_HEALTHY
#define READ_ONLY DEFRAG_ENOSPACE, DFG_STILL_NOSPACE, DEFRAG_CLUSTER_READ_ONLY
        { "idle", 80, 79, PLAIN, HEALTHY, DEFRAG_NEXT_NOTHING },
        { "due", 50, 10, DUE, HEALTHY, DEFRAG_NEXT_RUN },
        { "being swept", 50, 10, LOCKED, HEALTHY, DEFRAG_NEXT_WAIT },
        { "tight, with free pages", 85, 10, PLAIN, HEALTHY, DEFRAG_NEXT_RUN_ALL },
        { "tight, with none", 85, 84, PLAIN, HEALTHY, DEFRAG_NEXT_MAKE_ROOM },
        { "full of free pages", 100, 10, FULL, READ_ONLY, DEFRAG_NEXT_RUN },
        { "full of data", 100, 99, FULL, READ_ONLY, DEFRAG_NEXT_MAKE_ROOM },
        { "full of who knows", 100, 10, FULL_OF_UNKNOWN_QUOTA, READ_ONLY, DEFRAG_NEXT_INVESTIGATE },
        { "full and sick", 100, 10, FULL, DEFRAG_ENOSPACE, DFG_CLUSTER_NOT_HEALTHY,
          DEFRAG_CLUSTER_READ_ONLY, DEFRAG_NEXT_INVESTIGATE },
        { "due but sick", 50, 10, DUE, DEFRAG_EDEFERRED, DFG_CLUSTER_NOT_HEALTHY,
          DEFRAG_CLUSTER_UNHEALTHY, DEFRAG_NEXT_INVESTIGATE },
        { "full and on hold", 100, 10, FULL, DEFRAG_ENOSPACE, DFG_HELD, DEFRAG_CLUSTER_READ_ONLY,
          DEFRAG_NEXT_HELD },
        { "refuses us", 10, 9, PLAIN, DEFRAG_EFAILED, DFG_ACCESS_DENIED, DEFRAG_CLUSTER_UNREACHABLE,
          DEFRAG_NEXT_FIX_ACCESS },
    };

    EACH_CASE (each, cases) {
        start_cluster(each->size, each->in_use);
        if (each->twist == DUE || each->twist == LOCKED)
            cluster.members[2].record.reason = DFG_DUE_FREE_SPACE;
        if (each->twist == FULL || each->twist == FULL_OF_UNKNOWN_QUOTA)
            dfg_cluster_add_alarm(&cluster, 3, false);
        if (each->twist == FULL_OF_UNKNOWN_QUOTA)
            cluster.members[0].quota = DFG_UNKNOWN;
        cluster.lock.present = each->twist == LOCKED;

        struct defrag_cluster row = row_of(each->code, each->reason);
        if (row.state != each->state || row.next != each->next)
            fail_msg("%s: got state %d and next step %d", each->name, row.state, row.next);
    }
}

TEST(test_sizes_are_of_the_member_nearest_its_quota)
{
    start_cluster(50, 20);
    cluster.members[0].quota = 12 * DFG_MIB;

    struct defrag_cluster row = row_of(DEFRAG_OK, DFG_HEALTHY_CLUSTER);
    assert_int_equal(row.size, 10 * DFG_MIB);
    assert_int_equal(row.quota, 12 * DFG_MIB);
    assert_int_equal(row.reclaimable, 32 * DFG_MIB);

    DFG_EACH_MEMBER (member, &cluster) {
        member->quota = DFG_NO_QUOTA;
        member->seen.in_use = DFG_UNKNOWN;
    }
    row = row_of(DEFRAG_OK, DFG_HEALTHY_CLUSTER);
    assert_int_equal(row.size, 50 * DFG_MIB);
    assert_int_equal(row.quota, DEFRAG_NO_QUOTA);
    assert_int_equal(row.reclaimable, DEFRAG_UNKNOWN);
}

TEST(test_worst_first)
{
#define FINE .state = DEFRAG_CLUSTER_HEALTHY, .next = DEFRAG_NEXT_NOTHING
    static const struct defrag_cluster rows[] = {
        { "z", "z", .state = DEFRAG_CLUSTER_READ_ONLY },
        { "y", "y", .state = DEFRAG_CLUSTER_UNHEALTHY, .corrupt = true },
        { "x", "x", .state = DEFRAG_CLUSTER_UNREACHABLE },
        { "w", "w", .state = DEFRAG_CLUSTER_UNHEALTHY, .size = 99, .quota = 100 },
        { "v", "v", .state = DEFRAG_CLUSTER_HEALTHY, .near_quota = true, .size = 9, .quota = 10 },
        { "u", "u", .state = DEFRAG_CLUSTER_HEALTHY, .next = DEFRAG_NEXT_RUN },
        { "t", "t", FINE, .size = 5, .quota = 10 },
        { "s", "s", FINE, .size = 40, .quota = 100 },
        { "a", "b", FINE, .size = 900, .quota = DEFRAG_NO_QUOTA },
        { "a", "c", FINE, .size = 999, .quota = DEFRAG_UNKNOWN },
        { "b", "a", FINE, .size = 999, .quota = DEFRAG_UNKNOWN },
    };

    for (size_t i = 0; i < DFG_COUNT(rows); i++) {
        for (size_t j = 0; j < DFG_COUNT(rows); j++) {
            int order = dfg_fleet_row_compare(&rows[i], &rows[j]);

            if ((order < 0) != (i < j) || (order > 0) != (i > j))
                fail_msg("rows %zu and %zu compare as %d", i, j, order);
        }
    }
}

TEST(test_each_call_refuses_the_options_of_the_other)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_report *report = NULL;
    struct defrag_fleet *fleet = NULL;
    struct defrag_error err;

    assert_false(defrag_options_select_fleet(options));
    defrag_options_set(options, "selector", "a=b", &err);
    defrag_options_set(options, "endpoints", "unix:///nonexistent", &err);
    defrag_options_set(options, "kubeconfig", "/nonexistent", &err);
    assert_true(defrag_options_select_fleet(options));
    assert_int_equal(defrag_status(&report, options, &err), DEFRAG_EINVAL);
    assert_says(err.message, "defrag_fleet_status");
    assert_int_equal(defrag_fleet_status(&fleet, options, &err), DEFRAG_EINVAL);
    assert_null(defrag_fleet_cluster(fleet, 0));
    defrag_options_free(options);

    char *document = defrag_fleet_render(fleet, DEFRAG_JSON);
    assert_says(document, "--endpoints is for one cluster");
    assert_says(document, "\"clusters\": []");
    free(document);
    defrag_fleet_free(fleet);
    defrag_report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_state_and_next_step),
        cmocka_unit_test(test_sizes_are_of_the_member_nearest_its_quota),
        cmocka_unit_test(test_worst_first),
        cmocka_unit_test(test_each_call_refuses_the_options_of_the_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
