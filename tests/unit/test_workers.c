/* Which worker a run or a policy gets, how many sockets, and when a cluster is probed. */
#include "unit.h"

#include "reconcile/cluster.h"
#include "util/pool.h"

#include <sys/socket.h>
#include <unistd.h>

TEST(test_threads_fit_the_open_files)
{
    assert_int_equal(dfg_pool_size_for(16384, 7, 52).threads, 52);
    assert_int_equal(dfg_pool_size_for(512, 7, 52).threads, 23);
    assert_int_equal(dfg_pool_size_for(1024, 67, 112).threads, 67);
    assert_int_equal(dfg_pool_size_for(0, 4, 49).threads, 4);
    assert_int_equal(dfg_pool_size_for(0, 4, 49).sockets, 0);
}

static struct dfg_pool *pool_of(size_t sockets)
{
    struct dfg_pool *pool = NULL;
    struct defrag_error err;

    assert_int_equal(dfg_pool_new(&pool, sockets, &err), DEFRAG_OK);
    return pool;
}

TEST(test_a_tenant_leaves_as_much_as_it_holds)
{
    struct dfg_pool *pool = pool_of(300);
    struct dfg_task *first = dfg_task_open(pool, "a", 64), *second = dfg_task_open(pool, "a", 64);

    assert_non_null(second);
    assert_null(dfg_task_open(pool, "a", 64));

    struct dfg_task *other = dfg_task_open(pool, "b", 64);
    assert_non_null(other);
    assert_false(dfg_task_take(second, 100));
    assert_true(dfg_task_needs(second).ran_short);
    assert_false(dfg_task_needs(second).hopeless);
    assert_true(dfg_task_needs(second).sockets >= 100);
    dfg_task_close(first);
    dfg_task_close(second);
    dfg_task_close(other);

    struct dfg_task *alone = dfg_task_open(pool, "a", 1000);
    assert_true(dfg_task_take(alone, 150));
    assert_false(dfg_task_take(alone, 1));
    assert_true(dfg_task_needs(alone).hopeless);
    /* As a lookup that outlives its task does. */
    dfg_task_close(alone);
    assert_null(dfg_task_open(pool, "a", 0));
    dfg_pool_free(pool);
    dfg_task_give_back(alone, 150);
}

TEST(test_only_open_sockets_count)
{
    struct dfg_pool *pool = pool_of(12);
    struct dfg_task *task = dfg_task_open(pool, NULL, 0);
    int fds[12];

    for (int i = 0; i < 100; i++)
        assert_int_equal(close(dfg_task_socket(task, AF_UNIX, SOCK_STREAM, 0)), 0);
    assert_int_equal(dfg_task_needs(task).sockets, 1);
    for (size_t i = 0; i < DFG_COUNT(fds); i++)
        fds[i] = dfg_task_socket(task, AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(dfg_task_socket(task, AF_UNIX, SOCK_STREAM, 0), -1);
    for (size_t i = 0; i < DFG_COUNT(fds); i++)
        assert_int_equal(close(fds[i]), 0);
    dfg_task_close(task);
    dfg_pool_free(pool);
}

TEST(test_when_a_cluster_is_probed)
{
    enum named_by { RUN, SCHEDULE, WHEN, NEW_TICK };
#define DOWN "ClusterUnreachable"
#define MONITOR DFG_PROBE_TO_MONITOR
#define POLICY DFG_PROBE_FOR_POLICY
    static const struct {
        const char *name;
        enum named_by named_by;
        int probes; /* So far, each with this trouble. */
        const char *trouble;
        int64_t after; /* Seconds. */
        enum dfg_probe_need need;
    } cases[] = {
        { "a run has its grace", RUN, 0, NULL, 30, MONITOR },
        { "a new policy", SCHEDULE, 0, NULL, 0, MONITOR },
        { "all is well", SCHEDULE, 1, NULL, 300, MONITOR },
        { "a fault", SCHEDULE, 1, DOWN, 15, MONITOR },
        { "that lasts", SCHEDULE, 3, DOWN, 60, MONITOR },
        { "and lasts", SCHEDULE, 30, DOWN, 300, MONITOR },
        { "a new policy with when", WHEN, 0, NULL, 0, POLICY },
        { "and later", WHEN, 1, NULL, 60, POLICY },
        { "it backs off from a fault", WHEN, 30, DOWN, 300, POLICY },
        { "but not from NOSPACE", WHEN, 30, DFG_CLUSTER_READ_ONLY, 60, POLICY },
        { "a scheduled time does not wait", NEW_TICK, 30, DOWN, 0, POLICY },
    };
    const struct dfg_controller_settings settings = { .watch = true,
                                                      .probe_interval = 300 * DFG_SECOND };

    EACH_CASE (row, cases) {
        struct dfg_policy_facts facts = { .policy.min_interval = 3600 };
        struct dfg_object policy = {
            .policy = &facts,
            .firing = { .awaited_tick = row->named_by == SCHEDULE ? 0 : 900,
                        .probed_tick = row->named_by == NEW_TICK ? 800 : 900 },
        };
        struct dfg_served_cluster cluster = { .policies = row->named_by == RUN ? NULL : &policy,
                                              .monitored = true,
                                              .probed = row->probes > 0,
                                              .trouble.reason = row->trouble,
                                              .troubled_probes = row->probes };
        int64_t due = row->after * DFG_SECOND;

        if (dfg_probe_need(&cluster, &settings, due) != row->need ||
            (due > 0 && dfg_probe_need(&cluster, &settings, due - 1) != DFG_NO_PROBE_DUE))
            fail_msg("%s", row->name);
    }
}

TEST(test_who_gets_which_worker)
{
#define NONE DFG_NO_WORKER
#define JOB DFG_JOB_WORKER
#define PROBE DFG_PROBE_WORKER
    /* clang-format off */
    static const struct {
        const char *name;
        struct dfg_workload load; /* jobs, busy, retrying; probes, busy; silent runs, policies */
        enum dfg_contact contact;
        bool is_retry;
        enum dfg_worker_pool run, policy;
    } cases[] = {
        { "all idle", { 4, 0, 0, 9, 0, 0, 0 }, DFG_CONTACT_UNKNOWN, false, JOB, PROBE },
        { "no job is free", { 4, 4, 0, 9, 0, 0, 0 }, DFG_CONTACT_UNKNOWN, false, PROBE, PROBE },
        { "nothing is free", { 4, 4, 0, 9, 9, 0, 0 }, DFG_CONTACT_UNKNOWN, false, NONE, NONE },
        { "one answer is enough", { 4, 4, 0, 9, 0, 0, 0 }, DFG_CONTACT_ANSWERED, false, NONE, PROBE },
        { "silence gets no job", { 4, 0, 0, 9, 0, 0, 0 }, DFG_CONTACT_SILENT, false, PROBE, PROBE },
        { "silent runs have a third", { 4, 0, 0, 9, 3, 3, 0 }, DFG_CONTACT_SILENT, false, NONE, PROBE },
        { "so do policies", { 4, 0, 0, 9, 3, 0, 3 }, DFG_CONTACT_SILENT, false, PROBE, NONE },
        { "the rest is kept", { 4, 4, 0, 9, 6, 3, 3 }, DFG_CONTACT_UNKNOWN, false, PROBE, PROBE },
        { "retries leave a job", { 4, 3, 3, 9, 0, 0, 0 }, DFG_CONTACT_ANSWERED, true, NONE, PROBE },
        { "for a new run", { 4, 3, 3, 9, 0, 0, 0 }, DFG_CONTACT_ANSWERED, false, JOB, PROBE },
        { "unless it is the only one", { 1, 0, 0, 9, 0, 0, 0 }, DFG_CONTACT_UNKNOWN, true, JOB, PROBE },
    };
    /* clang-format on */

    for (size_t i = 0; i < DFG_COUNT(cases); i++)
        if (dfg_worker_for_run(&cases[i].load, cases[i].contact, cases[i].is_retry) !=
                cases[i].run ||
            dfg_worker_for_policy(&cases[i].load, cases[i].contact) != cases[i].policy)
            fail_msg("%s", cases[i].name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_fit_the_open_files),
        cmocka_unit_test(test_a_tenant_leaves_as_much_as_it_holds),
        cmocka_unit_test(test_only_open_sockets_count),
        cmocka_unit_test(test_when_a_cluster_is_probed),
        cmocka_unit_test(test_who_gets_which_worker),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
