#include "options/expression.h"
#include "util/text.h"
#include "util/units.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static const struct dfg_expression_input member = { 900 * DFG_MIB, 600 * DFG_MIB, DFG_GIB };

static void test_results(void **state)
{
    static const struct {
        const char *rule;
        bool due;
    } cases[] = {
        { "dbSize > dbQuota*80/100 || dbSize - dbSizeInUse > 200*1024*1024", true },
        { "dbQuotaUsage > 0.9 || dbSizeFree > 400*1024*1024", false },
        { "dbSize == 900Mi && dbSizeInUse == 600MiB && dbQuota == 1Gi", true },
        { "dbSizeFree > 300Mi", false },
        { "dbSizeFree >= 300Mi && dbSizeFree <= 300Mi", true },
        { "dbQuotaUsage == 900.0 / 1024", true },
        { "1.5Gi == 1536Mi && 200MB == 2e8 && 1k == 1000 && 1Gi / 2Gi == .5", true },
        { "dbQuota * (80 / 100) == 0 && 7 / 2 == 3 && -7 / 2 == -3 && 7 / 2. == 3.5", true },
        { "-7 % 3 == -1 && 7.5 % 2 == 1.5", true },
        { "1 + 2 * 3 == 7 && 10 - 3 - 2 == 5 && 1<-1 == false", true },
        { "2 * 3 ** 2 == 36 && -2 ** 2 == 4 && 2 ** -1 == 0.5 && 2 ** 3 / 3 == 2", true },
        { "010 == 8 && 0x1e+1 == 31 && 0b101 == 5 && 0o17 == 15 && 1_000 == 1e+3", true },
        { "010.5 == 10.5 && 0x1p-1 == 0.5", true },
        { "(6 & 3) == 2 && (6 | 3) == 7 && (6 ^ 3) == 5 && ~0 == -1 && (4.0 | 1) == 5", true },
        { "1 << 3 + 1 == 16 && 8 << -1 == 4 && 1 << 64 == 0 && -8 >> 99 == -1", true },
        { "9223372036854775807 + 1 < 0 && 0xffffffffffffffff == -1", true },
        { "(1 << 63) / -1 == 1 << 63 && (1 << 63) % -1 == 0", true },
        { "9007199254740993 > 9007199254740992", true },
        { "true || false && false", true },
        { "!true || true == 1", false },
        { "false ? true : true ? false : true", false },
        { "dbSize > (dbQuota > 2Gi ? 1Gi : 500Mi)", true },
        { "\tdbSize /* file */ > 1 // big\r\n&& true\n", true },
    };
    struct defrag_error err;

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        bool due = !cases[i].due;
        if (dfg_expression_evaluate(&due, cases[i].rule, &member, &err) != DEFRAG_OK)
            fail_msg("%s: %s", cases[i].rule, err.message);
        if (due != cases[i].due)
            fail_msg("%s: got %d", cases[i].rule, due);
    }
}

static void test_errors(void **state)
{
    static const struct {
        const char *rule, *message;
    } cases[] = {
        { " ", "the rule is empty" },
        { "dbsize > 1", "column 1: 'dbsize' is not one of dbSize," },
        { "dbSize", "column 7: the end of the rule comes without a comparison" },
        { "dbSize >", "column 9: the end of the rule stands where a number" },
        { "(dbSize > 1", "column 12: the end of the rule stands where ')'" },
        { "dbSize > 1)", "column 11: ')' stands where an operator" },
        { "dbSize > 1 and true", "column 12: 'and' stands where an operator such as &&" },
        { "dbSize > 200 Mi", "column 14: 'Mi' stands where" },
        { "dbSize > 200m", "column 10: '200m' is neither a number nor a size" },
        { "dbSize > 1e999", "column 10: '1e999' is neither" },
        { "dbSize > 09", "column 10: '09' is not a number: a leading 0 means octal" },
        { "dbSize > 0x", "column 10: '0x' is not a number" },
        { "dbSize > 9223372036854775808", "column 10: '9223372036854775808' does not fit" },
        { "dbQuotaUsage > 80%", "column 18: '%' takes a remainder: for 80% write 0.8" },
        { "dbQuotaUsage > 80% || true", "column 18: '%' takes a remainder" },
        { "dbQuotaUsage > 0,8", "column 17: ',' has no place in a rule: write 0.8" },
        { "dbSize = 1", "column 8: '=' is not an operator" },
        { "\"dbSize > 1\"", "column 1: '\"' starts a string" },
        { "[1] == [1]", "column 1: '[' belongs to a list" },
        { "dbSize in [1]", "column 8: 'in' stands where" },
        { "/* é */ dbSize ≥ 1", "column 16: '≥' is not ASCII" },
        { "dbSize > 1 \x1b[2J", "column 12: '?' has no place" },
        { "true /* open", "column 6: '/*' starts a comment that never ends" },
        { "1 < dbSize < 2", "column 12: '<' needs a number on both sides" },
        { "dbSize && true", "column 8: '&&' needs a condition" },
        { "!dbSize > 1", "column 1: '!' needs a condition" },
        { "-true", "column 1: '-' needs a number" },
        { "(0.5 | 1) > 0", "column 6: '|' needs whole numbers" },
        { "1 ? true : false", "column 3: '?' needs a condition" },
        { "true ? true", "column 12: the end of the rule stands where ':'" },
        { "true || 1 / 0.0 > 1", "column 11: '/' divides by zero" },
        { "1 % 0 > 1", "column 3: '%' divides by zero" },
        { "true ||\n  nil", "line 2, column 3: 'nil'" },
    };
    struct dfg_expression_facts facts;

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct defrag_error err = { 0 };
        if (dfg_expression_check(&facts, cases[i].rule, &err) != DEFRAG_EINVAL ||
            !dfg_starts_with(err.message, cases[i].message))
            fail_msg("%s: got \"%s\"", cases[i].rule, err.message);
    }
}

static void test_caret_stands_under_the_fault(void **state)
{
    struct dfg_expression_facts facts;
    struct defrag_error err;

    (void)state;
    dfg_expression_check(&facts, "true ||\ndbSize > quota\n|| true", &err);
    assert_string_equal(err.hint, "  dbSize > quota\n"
                                  "           ^");
}

static void test_facts(void **state)
{
    static const struct {
        const char *rule;
        bool needs_quota, needs_in_use;
        const char *warning;
    } cases[] = {
        { "dbSize > 1Gi / 2", false, false, NULL },
        { "dbSize > dbQuota * 80 / 100", true, false, NULL },
        { "true || dbSizeInUse > 0 / 5", false, true, NULL },
        { "dbSizeFree > 200 * (1024 ** 2) && dbQuotaUsage > 1", true, true, NULL },
        { "dbQuotaUsage * 100 > 80", true, false, NULL },
        { "dbSize > dbQuota * (80 / 100)", true, false, "column 24: this division of integers" },
        { "dbSize > 80/100*dbQuota", true, false, "column 12: this division of integers" },
        { "dbSizeFree > 200 * 1024 ** 2", false, true, "column 25: ** binds no tighter" },
        { "dbSize > (2 ^ 30)", false, false, "column 13: ^ is exclusive or" },
        { "dbQuotaUsage > 80", true, false, "column 14: dbQuotaUsage is a fraction" },
    };
    struct dfg_expression_facts facts;
    struct defrag_error err;

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        assert_int_equal(dfg_expression_check(&facts, cases[i].rule, &err), DEFRAG_OK);
        if (facts.needs_quota != cases[i].needs_quota ||
            facts.needs_in_use != cases[i].needs_in_use ||
            (cases[i].warning ? !strstr(facts.warning, cases[i].warning) : *facts.warning))
            fail_msg("%s: got %d %d \"%s\"", cases[i].rule, facts.needs_quota, facts.needs_in_use,
                     facts.warning);
    }
}

static void test_division_by_a_real_size_of_zero(void **state)
{
    const struct dfg_expression_input packed = { DFG_MIB, DFG_MIB, DFG_GIB };
    struct dfg_expression_facts facts;
    struct defrag_error err;
    bool due = true;

    (void)state;
    assert_int_equal(dfg_expression_check(&facts, "dbSize / dbSizeFree < 2", &err), DEFRAG_OK);
    assert_int_equal(dfg_expression_evaluate(&due, "dbSize / dbSizeFree < 2", &packed, &err),
                     DEFRAG_EINVAL);
    assert_false(due);
}

static void test_limits(void **state)
{
    static const struct {
        const char *before, *after;
        int times;
        const char *message;
    } cases[] = {
        { "(", ")", 64, NULL },
        { "(", ")", 65, "nested more than 64 deep" },
        { "!", "", 4000, "nested more than 64 deep" },
        { "true?true:", "", 65, "nested more than 64 deep" },
        { "true||", "", 682, NULL },
        { "true||", "", 683, "longer than 4096 bytes" },
    };
    struct dfg_expression_facts facts;

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct defrag_error err = { 0 };
        char rule[8192], *end = rule;
        for (int n = 0; n < cases[i].times; n++)
            end = stpcpy(end, cases[i].before);
        end = stpcpy(end, "true");
        for (int n = 0; n < cases[i].times; n++)
            end = stpcpy(end, cases[i].after);
        enum defrag_code rc = dfg_expression_check(&facts, rule, &err);
        if (cases[i].message ? !strstr(err.message, cases[i].message) : rc != DEFRAG_OK)
            fail_msg("%d times %s: got \"%s\"", cases[i].times, cases[i].before, err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_results),
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_caret_stands_under_the_fault),
        cmocka_unit_test(test_facts),
        cmocka_unit_test(test_division_by_a_real_size_of_zero),
        cmocka_unit_test(test_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
