#include "unit.h"

#include "core/rule.h"
#include "core/versions.h"

#define MI(n) ((n)*DFG_MIB)

TEST(fields_that_contradict_each_other_are_refused)
{
    static const struct {
        struct dfg_rule rule;
        const char *complaint;
    } rows[] = {
        { { 0 }, NULL },
        { { .all = true }, NULL },
        { { .free_space_above = MI(10), .quota_usage_above = 80 }, NULL },
        { { .quota_usage_above = 80, .min_reclaim = MI(200) }, NULL },
        { { .quota_usage_above = 80, .min_reclaim = MI(200) + 1 }, "by default" },
        { { .free_space_above = MI(1), .quota_usage_above = 80, .min_reclaim = MI(2) },
          "may not exceed" },
        { { .min_reclaim = MI(32) }, "minReclaim needs quotaUsageAbove" },
        { { .all = true, .quota_usage_above = 80 }, "all cannot be combined with quotaUsageAbove" },
        { { .free_space_above = -1 }, "above zero" },
        { { .all = true, .expression = "true" }, "--defrag-rule cannot be combined" },
    };
    struct defrag_error err;

    EACH_CASE (row, rows) {
        assert_int_equal(dfg_rule_check(&row->rule, DFG_AS_FIELDS, &err),
                         row->complaint ? DEFRAG_EINVAL : DEFRAG_OK);
        if (row->complaint)
            assert_says(err.message, row->complaint);
    }
}

TEST(the_rule_is_exact_at_its_edges)
{
    static const struct {
        const char *name;
        struct dfg_rule rule;
        int64_t size, in_use, quota;
        enum dfg_reason verdict;
        bool could_turn;
    } rows[] = {
        { "exactly 200Mi", { 0 }, MI(300), MI(100), MI(2048), DFG_BELOW_THRESHOLD, true },
        { "a byte more", { 0 }, MI(300) + 1, MI(100), MI(2048), DFG_DUE_FREE_SPACE, true },
        { "a tenth of 7 GiB is too little",
          { 0 },
          MI(7168),
          MI(6468),
          MI(8192),
          DFG_BELOW_THRESHOLD,
          true },
        { "but not more", { 0 }, MI(7168), MI(6467), MI(8192), DFG_DUE_FREE_SPACE, true },
        { "a given floor stays",
          { .free_space_above = MI(200) },
          MI(7168),
          MI(6900),
          MI(8192),
          DFG_DUE_FREE_SPACE,
          true },
        { "7 GiB for 33Mi",
          { .quota_usage_above = 80 },
          MI(7168),
          MI(7135),
          MI(8192),
          DFG_BELOW_THRESHOLD,
          true },
        { "7 GiB for 112Mi",
          { .quota_usage_above = 80 },
          MI(7168),
          MI(7056),
          MI(8192),
          DFG_DUE_QUOTA_USAGE,
          true },
        { "a small file", { 0 }, MI(200), MI(200), MI(2048), DFG_BELOW_THRESHOLD, false },
        { "exactly 80%",
          { .quota_usage_above = 80 },
          MI(80),
          1,
          MI(100),
          DFG_BELOW_THRESHOLD,
          false },
        { "over 80%, 32Mi",
          { .quota_usage_above = 80 },
          MI(81),
          MI(49),
          MI(100),
          DFG_DUE_QUOTA_USAGE,
          true },
        { "over 80%, less",
          { .quota_usage_above = 80 },
          MI(81),
          MI(49) + 1,
          MI(100),
          DFG_BELOW_THRESHOLD,
          true },
        { "unknown quota",
          { .quota_usage_above = 1 },
          MI(81),
          1,
          DFG_UNKNOWN,
          DFG_QUOTA_UNKNOWN,
          false },
        { "no quota",
          { .quota_usage_above = 100 },
          MI(81),
          1,
          DFG_NO_QUOTA,
          DFG_BELOW_THRESHOLD,
          false },
        { "all", { .all = true }, 1, 1, DFG_UNKNOWN, DFG_DUE_ALL, true },
        { "expression",
          { .expression = "dbSizeFree > 5" },
          10,
          4,
          DFG_UNKNOWN,
          DFG_DUE_EXPRESSION,
          true },
        { "needs a quota",
          { .expression = "dbQuotaUsage > 0.8" },
          10,
          4,
          DFG_UNKNOWN,
          DFG_QUOTA_UNKNOWN,
          false },
        { "divides by zero",
          { .expression = "1 / dbSizeFree > 0" },
          4,
          4,
          9,
          DFG_RULE_FAILED,
          true },
    };

    EACH_CASE (row, rows)
        if (dfg_rule_judge(&row->rule, row->size, row->in_use, row->quota) != row->verdict ||
            dfg_rule_could_turn(&row->rule, row->size, row->quota) != row->could_turn)
            fail_msg("%s", row->name);
}

TEST(releases_are_judged_by_their_known_bugs)
{
    static const struct {
        const char *version;
        bool unsafe;
        const char *fixed_in;
    } rows[] = {
        { "3.3.27", true, "3.5.37" },  { "3.4.3", true, "3.5.37" },
        { "3.4.4", false, "3.5.37" },  { "3.4.38", false, "3.5.37" },
        { "3.4.45", false, "3.5.37" }, { "3.5.0-rc.1", true, "3.5.37" },
        { "3.5.5", true, "3.5.37" },   { "3.5.6", false, "3.5.37" },
        { "3.5.23", false, "3.5.37" }, { "3.5.36", false, "3.5.37" },
        { "3.5.37", false, "" },       { "3.6.4", false, "3.6.18" },
        { "3.6.17", false, "3.6.18" }, { "3.6.18", false, "" },
        { "3.7.0", false, "3.7.5" },   { "3.7.4", false, "3.7.5" },
        { "3.7.5", false, "" },        { "3.10.0", false, "" },
        { "4.0.0", false, "" },        { "3.6", true, "3.5.37" },
        { "", true, "3.5.37" },
    };

    EACH_CASE (row, rows) {
        struct dfg_etcd_version release = dfg_etcd_version_of(row->version);

        if (release.unsafe != row->unsafe ||
            strcmp(release.bug ? release.fixed_in : "", row->fixed_in) != 0)
            fail_msg("\"%s\"", row->version);
        if (release.bug && dfg_etcd_version_of(release.fixed_in).bug)
            fail_msg("%s is sent to a release with a known bug", row->version);
    }
}

TEST(every_reason_has_a_name)
{
    for (enum dfg_reason reason = DFG_NO_REASON + 1; reason < DFG_REASON_COUNT; reason++)
        assert_true(dfg_reason_name(reason) && *dfg_reason_name(reason));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_that_contradict_each_other_are_refused),
        cmocka_unit_test(the_rule_is_exact_at_its_edges),
        cmocka_unit_test(releases_are_judged_by_their_known_bugs),
        cmocka_unit_test(every_reason_has_a_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
