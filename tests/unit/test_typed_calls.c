/* The public calls that need no server. */
#include "options/options.h"
#include "unit.h"

#include <defrag.h>

#define MIB DFG_MIB

static struct defrag_options *options_with(const char *name, const char *value)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err;

    if (name)
        assert_int_equal(defrag_options_set(options, name, value, &err), DEFRAG_OK);
    return options;
}

TEST(a_rule_judges_given_sizes)
{
    static const struct {
        const char *option, *value;
        int64_t size, in_use, quota;
        enum defrag_code code;
        enum defrag_due due;
    } cases[] = {
        { NULL, NULL, 201 * MIB, 0, DEFRAG_UNKNOWN, DEFRAG_OK, DEFRAG_DUE_FREE_SPACE },
        { NULL, NULL, 201 * MIB, MIB, DEFRAG_UNKNOWN, DEFRAG_OK, DEFRAG_NOT_DUE },
        { "all", "true", MIB, MIB, DEFRAG_NO_QUOTA, DEFRAG_OK, DEFRAG_DUE_ALL },
        { "quota-usage-above", "80%", 90 * MIB, MIB, 100 * MIB, DEFRAG_OK, DEFRAG_DUE_QUOTA_USAGE },
        { "quota-usage-above", "80%", 90 * MIB, MIB, DEFRAG_NO_QUOTA, DEFRAG_OK, DEFRAG_NOT_DUE },
        { "quota-usage-above", "80%", 90 * MIB, MIB, DEFRAG_UNKNOWN, DEFRAG_EDEFERRED, 0 },
        { "defrag-rule", "dbSizeFree > 5", 9, 1, DEFRAG_UNKNOWN, DEFRAG_OK, DEFRAG_DUE_EXPRESSION },
        { "defrag-rule", "1 / dbSizeFree > 5", 9, 9, DEFRAG_UNKNOWN, DEFRAG_EFAILED, 0 },
        { "min-reclaim", "1Mi", 9, 1, DEFRAG_UNKNOWN, DEFRAG_EINVAL, 0 },
        { "filename", "run.yaml", 9, 1, DEFRAG_UNKNOWN, DEFRAG_EINVAL, 0 },
        { "all", "true", 1, 9, DEFRAG_UNKNOWN, DEFRAG_EINVAL, 0 },
        { "all", "true", 9, 1, 0, DEFRAG_EINVAL, 0 },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct defrag_options *options = options_with(cases[i].option, cases[i].value);
        struct defrag_error err;
        enum defrag_due due;
        enum defrag_code code = defrag_rule_evaluate(&due, options, cases[i].size, cases[i].in_use,
                                                     cases[i].quota, &err);

        if (code != cases[i].code || due != cases[i].due)
            fail_msg("row %zu: code %d, due %d", i, code, due);
        defrag_options_free(options);
    }
}

TEST(members_are_put_into_sweep_order)
{
    static const char places[] = "0123";
    struct defrag_candidate members[] = {
        { "a", DEFRAG_ROLE_LEARNER, &places[3] },
        { "b", DEFRAG_ROLE_LEADER, &places[2] },
        { "d", DEFRAG_ROLE_FOLLOWER, &places[1] },
        { "c", DEFRAG_ROLE_FOLLOWER, &places[0] },
    };

    defrag_order_members(NULL, 0);
    defrag_order_members(members, 4);
    for (size_t i = 0; i < 4; i++)
        assert_ptr_equal(members[i].data, &places[i]);
}

TEST(a_copy_can_be_pointed_at_another_cluster)
{
    struct defrag_options *original = options_with("endpoints", "one:2379");
    struct defrag_error err;
    enum defrag_due due;

    defrag_options_set(original, "defrag-rule", "dbSize > 5", &err);
    defrag_options_set(original, "user", "root", &err);

    struct defrag_options *copy = defrag_options_copy(original);
    assert_int_equal(defrag_options_unset(copy, "endpoints", &err), DEFRAG_OK);
    defrag_options_set(copy, "endpoints", "two:2379", &err);
    assert_string_equal(defrag_options_get(original, "endpoints"), "one:2379");
    defrag_options_free(original);

    assert_string_equal(defrag_options_get(copy, "endpoints"), "two:2379");
    assert_true(defrag_options_need_password(copy));
    assert_int_equal(defrag_rule_evaluate(&due, copy, 9, 9, DEFRAG_UNKNOWN, &err), DEFRAG_OK);
    assert_int_equal(due, DEFRAG_DUE_EXPRESSION);
    defrag_options_free(copy);
}

TEST(unsetting_brings_back_the_default)
{
    static const char *const given[][2] = {
        { "all", "true" },          { "defrag-rule", "dbSize > 5" }, { "free-space-above", "1" },
        { "filename", "run.yaml" }, { "min-reclaim", "1" },          { "user", "root" },
        { "lock", "false" },
    };
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err;
    enum defrag_due due;

    for (size_t i = 0; i < DFG_COUNT(given); i++) {
        assert_int_equal(defrag_options_set(options, given[i][0], given[i][1], &err), DEFRAG_OK);
        assert_int_equal(defrag_options_unset(options, given[i][0], &err), DEFRAG_OK);
        assert_int_equal(defrag_rule_evaluate(&due, options, 9, 1, DEFRAG_UNKNOWN, &err), 0);
        assert_int_equal(due, DEFRAG_NOT_DUE);
    }
    assert_false(defrag_options_need_password(options));
    assert_string_equal(defrag_options_get(options, "lock"), "true");
    assert_int_equal(defrag_options_unset(options, "locks", &err), DEFRAG_EINVAL);
    defrag_options_free(options);
}

TEST(the_version_macros_match_the_library)
{
    char version[32];

    snprintf(version, sizeof(version), "%d.%d.%d", DEFRAG_VERSION_MAJOR, DEFRAG_VERSION_MINOR,
             DEFRAG_VERSION_PATCH);
    assert_string_equal(defrag_version(), version);
    assert_true(DEFRAG_VERSION_AT_LEAST(0, 1, 999));
    assert_true(DEFRAG_VERSION_AT_LEAST(0, 2, 0));
    assert_false(DEFRAG_VERSION_AT_LEAST(DEFRAG_VERSION_MAJOR, DEFRAG_VERSION_MINOR + 1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_judges_given_sizes),
        cmocka_unit_test(members_are_put_into_sweep_order),
        cmocka_unit_test(a_copy_can_be_pointed_at_another_cluster),
        cmocka_unit_test(unsetting_brings_back_the_default),
        cmocka_unit_test(the_version_macros_match_the_library),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
