/* Base64, both ways. */
#include "unit.h"

#include "util/text.h"

TEST(bytes_survive_a_round_trip)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *text;
    } rows[] = {
        { "", 0, "" },
        { "f", 1, "Zg==" },
        { "fo", 2, "Zm8=" },
        { "foo", 3, "Zm9v" },
        { "\0\xff\xfe\0", 4, "AP/+AA==" },
    };

    EACH_CASE (row, rows) {
        size_t size = SIZE_MAX;
        char *text = dfg_base64_encode(row->bytes, row->size);
        char *bytes = dfg_base64_decode(&size, row->text);

        assert_string_equal(text, row->text);
        assert_int_equal(size, row->size);
        assert_memory_equal(bytes, row->bytes, size + 1);
        free(text);
        free(bytes);
    }
}

TEST(line_breaks_are_skipped)
{
    char *bytes = dfg_base64_decode(NULL, "Zm9v\nYmFy\n");

    assert_string_equal(bytes, "foobar");
    free(bytes);
}

TEST(other_text_is_refused)
{
    static const char *const rows[] = { "Zg", "Zm9v!", "Zg==Zg==", "-----BEGIN CERTIFICATE-----" };

    EACH_CASE (row, rows)
        if (dfg_base64_decode(NULL, *row))
            fail_msg("%s was accepted", *row);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_survive_a_round_trip),
        cmocka_unit_test(line_breaks_are_skipped),
        cmocka_unit_test(other_text_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
