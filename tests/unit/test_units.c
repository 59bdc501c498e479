#include "unit.h"

#define BAD INT64_MIN

struct row {
    const char *text;
    int64_t value;
};

static void check(bool (*parse)(int64_t *, const char *), const struct row *row)
{
    int64_t value = BAD;

    if (!parse(&value, row->text))
        value = BAD;
    if (value != row->value)
        fail_msg("\"%s\" gave %" PRId64, row->text, value);
}

TEST(quantities_are_those_of_kubernetes)
{
    static const struct row rows[] = {
        { "0", 0 },
        { "-0", 0 },
        { "+2Ki", 2048 },
        { "200Mi", 200 * DFG_MIB },
        { "3k", 3000 },
        { "1Ei", INT64_C(1) << 60 },
        { "9E", INT64_C(9000000000000000000) },
        { "200m", 1 },
        { "1001m", 2 },
        { "1n", 1 },
        { "7.", 7 },
        { ".25Gi", 256 * DFG_MIB },
        { "0.1Mi", 104858 },
        { "1.1Gi", 1181116007 },
        { "4.35M", 4350000 },
        { "1.0000000001", 2 },
        { "-2.5", -3 },
        { "2e3", 2000 },
        { "2E3", 2000 },
        { "25e-1", 3 },
        { "0e999", 0 },
        { "9223372036854775807", INT64_MAX },
        { "9223372036854775808", BAD },
        { "8Ei", BAD },
        { "10E", BAD },
        { "1e100", BAD },
        { "1e99999999999", BAD },
        { "", BAD },
        { ".", BAD },
        { "+", BAD },
        { "Mi", BAD },
        { "2K", BAD },
        { "2mi", BAD },
        { "2MiB", BAD },
        { "2 Mi", BAD },
        { "2 ", BAD },
        { " 2", BAD },
        { "1e1.5", BAD },
        { "1e3Mi", BAD },
        { "1,5", BAD },
        { "--1", BAD },
        { "0x10", BAD },
    };

    EACH_CASE (row, rows)
        check(dfg_parse_quantity, row);
}

TEST(a_size_in_a_flag_may_be_spelled_as_people_do)
{
    static const struct row rows[] = {
        { "200Mi", 200 * DFG_MIB },
        { "200MiB", 200 * DFG_MIB },
        { "200mi", 200 * DFG_MIB },
        { "200mib", 200 * DFG_MIB },
        { "200 MiB", 200 * DFG_MIB },
        { "200MB", 200000000 },
        { "200mb", 200000000 },
        { "200M", 200000000 },
        { "2g", 2000000000 },
        { "1.5GiB", 1536 * DFG_MIB },
        { "64K", 64000 },
        { "512B", 512 },
        { "1e6", 1000000 },
        { "200m", BAD },
        { "200u", BAD },
        { "200 m", BAD },
        { "1,5Gi", BAD },
        { "MiB", BAD },
        { "2 3", BAD },
        { "80%", BAD },
    };

    EACH_CASE (row, rows)
        check(dfg_parse_size, row);
}

TEST(percentages_are_whole)
{
    static const struct row rows[] = {
        { "1%", 1 },
        { "100%", 100 },
        { "0%", BAD },
        { "101%", BAD },
        { "80", BAD },
        { "080%", BAD },
        { "+80%", BAD },
        { "80.5%", BAD },
        { "80%\n", BAD },
        { "", BAD },
        { "99999999999999999999%", BAD },
    };

    EACH_CASE (row, rows)
        check(dfg_parse_percent, row);
}

TEST(durations_are_those_of_go)
{
    static const struct row rows[] = {
        { "0", 0 },
        { "0s", 0 },
        { "1m30s", 90000 },
        { "1.5h", 5400000 },
        { ".5s", 500 },
        { "+2ms", 2 },
        { "1ns", 1 },
        { "1500µs", 2 },
        { "1h1m1s1ms", 3661001 },
        { "30", BAD },
        { "-1s", BAD },
        { "1d", BAD },
        { "s", BAD },
        { "", BAD },
        { "1m 30s", BAD },
        { "87601h", BAD },
        { "99999999999999999999h", BAD },
    };

    EACH_CASE (row, rows)
        check(dfg_parse_duration, row);
}

TEST(sizes_and_times_are_short)
{
    static const struct row sizes[] = {
        { "0 B", 0 },
        { "1023 B", 1023 },
        { "1.0 KiB", 1024 },
        { "1.0 MiB", DFG_MIB - 1 },
        { "1.5 GiB", 1536 * DFG_MIB },
        { "-2.0 MiB", -2 * DFG_MIB },
        { "8.0 EiB", INT64_MAX },
        { "-8.0 EiB", INT64_MIN },
    };
    static const struct row times[] = {
        { "0s", 0 },     { "999ms", 999 },   { "1s", 1000 },      { "1.3s", 1250 },
        { "1m", 59960 }, { "1m30s", 90000 }, { "2h5s", 7205000 },
    };

    EACH_CASE (row, sizes)
        assert_string_equal(DFG_SIZE(row->value), row->text);
    EACH_CASE (row, times)
        assert_string_equal(DFG_TIME(row->value), row->text);
}

TEST(text_cannot_drive_a_terminal)
{
    static const char *const rows[][2] = {
        { "plain ünï 名前", "plain ünï 名前" },
        { "\033[2J", "?[2J" },
        { "a\r\nb\t", "a??b?" },
        { "\xc2\x9b"
          "31m",
          "?31m" },
        { "\xe2\x80\xae"
          "cba",
          "?cba" },
        { "\xff\xc0\x80", "???" },
        { "cut \xe5\x90", "cut ??" },
    };
    char out[64];

    EACH_CASE (row, rows) {
        dfg_format(out, sizeof(out), "%s", (*row)[0]);
        assert_string_equal(out, (*row)[1]);
    }
}

TEST(a_shell_word_stays_one_word)
{
    char out[64] = "x";

    dfg_append_shell_word(out, sizeof(out), "--a=/b:1,c");
    dfg_append_shell_word(out, sizeof(out), "it's $HOME");
    dfg_append_shell_word(out, sizeof(out), "");
    assert_string_equal(out, "x --a=/b:1,c 'it'\\''s $HOME' ''");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_those_of_kubernetes),
        cmocka_unit_test(a_size_in_a_flag_may_be_spelled_as_people_do),
        cmocka_unit_test(percentages_are_whole),
        cmocka_unit_test(durations_are_those_of_go),
        cmocka_unit_test(sizes_and_times_are_short),
        cmocka_unit_test(text_cannot_drive_a_terminal),
        cmocka_unit_test(a_shell_word_stays_one_word),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
