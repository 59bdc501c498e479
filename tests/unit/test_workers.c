/* Which worker a run or a policy gets. */
#include "unit.h"

#include "core/worker_pools.h"
#include "util/text.h"

TEST(test_probe_workers_fit_the_open_files)
{
    assert_int_equal(dfg_probe_worker_count(UINT64_MAX, 4), DFG_MAX_PROBE_WORKERS);
    assert_int_equal(dfg_probe_worker_count(1024, 4), DFG_MAX_PROBE_WORKERS);
    assert_int_equal(dfg_probe_worker_count(512, 4), 20);
    assert_int_equal(dfg_probe_worker_count(1024, 64), DFG_MIN_PROBE_WORKERS);
    assert_int_equal(dfg_probe_worker_count(0, 1), DFG_MIN_PROBE_WORKERS);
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
        cmocka_unit_test(test_probe_workers_fit_the_open_files),
        cmocka_unit_test(test_who_gets_which_worker),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
