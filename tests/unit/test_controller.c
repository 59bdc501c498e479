/* The controller's decisions about attempts, the Lease and a corrected policy. */
#include "unit.h"

#include "reconcile/election.h"
#include "reconcile/policy_status.h"
#include "reconcile/run.h"

TEST(test_what_an_attempt_leads_to)
{
    static const struct {
        struct dfg_attempt_facts facts;
        enum dfg_attempt_outcome outcome;
    } cases[] = {
        { { .code = DEFRAG_OK }, DFG_ATTEMPT_COMPLETE },
        { { .code = DEFRAG_OK, .overdue = true }, DFG_ATTEMPT_COMPLETE },
        { { .code = DEFRAG_EFAILED }, DFG_ATTEMPT_FAIL },
        { { .code = DEFRAG_ENOSPACE }, DFG_ATTEMPT_FAIL },
        { { .code = DEFRAG_ENOMEM, .reason = DFG_OUT_OF_MEMORY }, DFG_ATTEMPT_FAIL },
        { { .code = DEFRAG_EDEFERRED }, DFG_ATTEMPT_RETRY },
        { { .code = DEFRAG_EDEFERRED, .overdue = true }, DFG_ATTEMPT_GIVE_UP },
        { { .code = DEFRAG_EFAILED, .reason = DFG_ACCESS_DENIED }, DFG_ATTEMPT_RETRY },
        { { .code = DEFRAG_EFAILED, .reason = DFG_UNREACHABLE_CLUSTER }, DFG_ATTEMPT_RETRY },
        { { .code = DEFRAG_EFAILED, .reason = DFG_UNREACHABLE_CLUSTER, .member_failed = true },
          DFG_ATTEMPT_FAIL },
        { { .code = DEFRAG_ECANCELLED, .overdue = true }, DFG_ATTEMPT_HAND_BACK },
        { { .code = DEFRAG_EFAILED, .halted = true }, DFG_ATTEMPT_HAND_BACK },
    };

    EACH_CASE (row, cases)
        if (dfg_attempt_decide(row->facts) != row->outcome)
            fail_msg("case %td", row - cases);
}

TEST(test_who_takes_the_lease)
{
    static const struct {
        struct dfg_lease_facts facts; /* held by another, renewed, unchanged for, duration */
        enum dfg_lease_step step;
    } cases[] = {
        { { false, false, 0, 15 }, DFG_LEASE_CLAIM },
        { { true, true, 0, 15 }, DFG_LEASE_STAND_BY },
        { { true, false, 14, 15 }, DFG_LEASE_WAIT },
        { { true, false, 15, 15 }, DFG_LEASE_CLAIM },
        { { true, false, 15, 60 }, DFG_LEASE_WAIT },
        { { true, false, 14, DFG_UNKNOWN }, DFG_LEASE_WAIT },
        { { true, false, 15, 0 }, DFG_LEASE_CLAIM },
    };

    EACH_CASE (row, cases)
        if (dfg_lease_decide(row->facts) != row->step)
            fail_msg("case %td", row - cases);
    assert_int_equal(dfg_holder_liveness(941, 1000), DFG_ALIVE);
    assert_int_equal(dfg_holder_liveness(940, 1000), DFG_GONE);
    assert_int_equal(dfg_holder_liveness(1060, 1000), DFG_ALIVE);
    assert_int_equal(dfg_holder_liveness(1061, 1000), DFG_CANNOT_TELL);
}

TEST(test_a_correction_ends_the_back_off_after_a_failed_run)
{
    static const struct {
        const char *name;
        struct dfg_run_facts run;
        bool ends;
    } cases[] = {
        { "care-900", { .finished = true, .fingerprint = 1 }, true },
        { "care-900", { .finished = true, .fingerprint = 2 }, false },
        { "care-900", { .finished = true, .complete = true }, false },
        { "care-900", { .finished = true, .changed_cluster = true, .fingerprint = 1 }, false },
        { "care-800", { .finished = true, .fingerprint = 1 }, false },
    };
    char none[] = " ";

    EACH_CASE (row, cases) {
        struct dfg_policy_facts facts = {
            .past = { .last_tick = 900, .last_run = 900, .fruitless = 3 },
            .active = none,
            .fingerprint = 2
        };
        struct dfg_object run = { .ref.name = row->name, .run = row->run };
        struct dfg_object policy = { .policy = &facts, .runs = &run };
        struct dfg_policy_past past = dfg_policy_tally(&policy, 1000).past;

        assert_int_equal(past.fruitless, row->ends ? 0 : 3);
        assert_int_equal(past.last_run, row->ends ? DFG_UNKNOWN : 900);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_an_attempt_leads_to),
        cmocka_unit_test(test_who_takes_the_lease),
        cmocka_unit_test(test_a_correction_ends_the_back_off_after_a_failed_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
