/* Time zones, against libc's and Go's results. Needs the tzdata package. */
#include "unit.h"

#include "core/schedule.h"
#include "util/file.h"

#include <time.h>

static int64_t unix_time(const char *text)
{
    struct tm date = { 0 };

    assert_non_null(strptime(text, "%Y-%m-%dT%H:%M:%SZ", &date));
    return timegm(&date);
}

TEST(ticks_match_a_cronjobs_across_daylight_saving)
{
    FILE *table = fopen("tests/unit/cron_zones.tsv", "r");
    char zone[64], schedule[64], after[32], next[32], line[256];
    int rows = 0;

    assert_non_null(table);
    while (fgets(line, sizeof(line), table)) {
        struct defrag_error err;
        struct dfg_cron cron;

        if (sscanf(line, "%63[^#\t]\t%63[^\t]\t%31s %31s", zone, schedule, after, next) != 4)
            continue;
        assert_int_equal(dfg_cron_parse(&cron, schedule, &err), DEFRAG_OK);
        assert_int_equal(dfg_zone_find(&cron.zone, zone, &err), DEFRAG_OK);

        int64_t tick = dfg_cron_next(&cron, unix_time(after));
        if (tick != unix_time(next))
            fail_msg("%s: we say %s", line, dfg_date_words(tick).text);
        assert_int_equal(dfg_cron_latest(&cron, unix_time(after), tick + 1), tick);
        rows++;
    }
    fclose(table);
    assert_int_equal(rows, 90);
}

static long libc_offset(int64_t time)
{
    time_t at = (time_t)time;
    struct tm date;

    return localtime_r(&at, &date)->tm_gmtoff;
}

/* The years reach past each file's list of changes, into its rule. */
TEST(offsets_match_libc)
{
    static const char *const names[] = {
        "Europe/Berlin",  "Europe/Dublin",       "America/Nuuk",      "America/Santiago",
        "Asia/Jerusalem", "Australia/Lord_Howe", "Africa/Casablanca", "Etc/GMT+5",
    };

    EACH_CASE (name, names) {
        const struct dfg_zone *zone;
        struct defrag_error err;

        assert_int_equal(dfg_zone_find(&zone, *name, &err), DEFRAG_OK);
        setenv("TZ", *name, 1);
        tzset();
        for (int64_t at = 0; at < unix_time("2100-01-01T00:00:00Z"); at += 1000003) {
            struct dfg_zone_offset offset = dfg_zone_offset_at(zone, at);

            assert_int_equal(offset.seconds, libc_offset(at));
            if (offset.until != INT64_MAX) {
                assert_int_equal(offset.seconds, libc_offset(offset.until - 1));
                assert_int_equal(dfg_zone_offset_at(zone, offset.until).seconds,
                                 libc_offset(offset.until));
            }
        }
    }
}

TEST(an_unknown_zone_is_named)
{
    static const char *const names[] = {
        "Europe/Berlim", "Europe",    "Local",  "localtime", "/etc/passwd",
        "Europe/../UTC", "right/UTC", "+02:00", "",
    };

    EACH_CASE (name, names) {
        const struct dfg_zone *zone;
        struct defrag_error err;

        assert_int_equal(dfg_zone_find(&zone, *name, &err), DEFRAG_EINVAL);
        assert_says(err.message, *name);
    }
}

TEST(a_file_that_is_cut_short_is_refused)
{
    struct defrag_error err;
    char *data;
    size_t size;

    assert_int_equal(
        dfg_read_file(&data, &size, "/usr/share/zoneinfo/Europe/Berlin", 65536, "", &err), 0);
    for (size_t length = 0; length < size; length++)
        assert_null(dfg_zone_parse((unsigned char *)data, length));
    free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_match_a_cronjobs_across_daylight_saving),
        cmocka_unit_test(offsets_match_libc),
        cmocka_unit_test(an_unknown_zone_is_named),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
