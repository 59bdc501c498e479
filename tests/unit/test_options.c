#include "unit.h"

#include "options/options.h"
#include "report/suggest.h"
#include "util/endpoint.h"

static struct defrag_error err;

TEST(endpoints_are_taken_as_people_type_them)
{
    static const struct {
        const char *text, *url; /* The complaint where it starts with '!'. */
        bool loopback;
    } rows[] = {
        { "10.0.0.1", "http://10.0.0.1:2379", false },
        { " HTTPS://Etcd.Example:12379/v3/ ", "https://etcd.example:12379", false },
        { ":2379", "http://127.0.0.1:2379", true },
        { "localhost:1", "http://localhost:1", true },
        { "127.9.9.9", "http://127.9.9.9:2379", true },
        { "[0:0::1]:22379", "http://[::1]:22379", true },
        { "::1", "http://[::1]:2379", true },
        { "unix:a:1", "unix://a:1", true },
        { "unixs:///run/etcd@1.sock", "unixs:///run/etcd@1.sock", true },
        { "::1:2379", "!brackets", false },
        { "h:0", "!port", false },
        { "h:65536", "!port", false },
        { "h:", "!port", false },
        { "h:23x", "!port", false },
        { "[::1]x", "!port", false },
        { "[zz]:1", "!IPv6", false },
        { "ftp://h", "!scheme", false },
        { "http://", "!no host", false },
        { "\"h:1\"", "!letters", false },
        { "h?x", "!letters", false },
        { "unix://", "!path", false },
        { "http://root:sec/ret@h", "!may not hold a user", false },
    };
    struct dfg_endpoint endpoint;

    EACH_CASE (row, rows) {
        bool bad = row->url[0] == '!';

        if (dfg_endpoint_parse(&endpoint, row->text, false, &err) !=
            (bad ? DEFRAG_EINVAL : DEFRAG_OK))
            fail_msg("%s", row->text);
        if (bad) {
            assert_says(err.message, row->url + 1);
        } else {
            assert_string_equal(endpoint.url, row->url);
            assert_int_equal(dfg_endpoint_is_loopback(&endpoint), row->loopback);
        }
    }
}

TEST(a_list_loses_its_repeats_and_takes_tls_from_the_flags)
{
    static struct dfg_endpoint list[DFG_MAX_ENDPOINTS];
    size_t count = 0;

    assert_int_equal(
        dfg_endpoint_parse_list(list, &count, "a, https://A:2379/,,http://b\n", true, &err),
        DEFRAG_OK);
    assert_int_equal(count, 2);
    assert_string_equal(list[0].url, "https://a:2379");
    assert_string_equal(list[1].url, "http://b:2379");
    assert_int_equal(dfg_endpoint_parse_list(list, &count, " , ", true, &err), DEFRAG_EINVAL);
}

TEST(a_bad_value_is_named_and_the_old_one_stays)
{
    static const char *const rows[][4] = {
        { "wait", "1m", "30", "such as" },
        { "dial-timeout", "1s", "0", "above zero" },
        { "free-space-above", "1Mi", "200m", "thousandths" },
        { "min-available", "1", "-1", "whole number" },
        { "jobs", "2", "0", "1 to 256" },
        { "lock", "false", "maybe", "true or false" },
        { "disalarm-threshold", "95%", "1.5", "up to 1" },
        { "output", "json", "xml", "table|json|yaml" },
        { "tls-server-name", "etcd", "etcd:2379", "without a scheme or port" },
        { "endpoints", "a:1", "a:x", "port" },
    };
    struct defrag_options *options = defrag_options_new();

    EACH_CASE (row, rows) {
        assert_int_equal(defrag_options_set(options, (*row)[0], (*row)[1], &err), DEFRAG_OK);
        assert_int_equal(defrag_options_set(options, (*row)[0], (*row)[2], &err), DEFRAG_EINVAL);
        for (int part = 0; part < 4; part += 1 + (part == 0))
            assert_says(err.message, (*row)[part]);
        assert_string_equal(defrag_options_get(options, (*row)[0]), (*row)[1]);
    }
    assert_true(options->sweep.wait == 60000 && !options->sweep.lock &&
                options->sweep.disalarm_threshold == 0.95);
    defrag_options_free(options);
}

TEST(a_flag_beats_our_variable_which_beats_that_of_etcdctl)
{
    struct defrag_options *options = defrag_options_new();

    setenv("ETCDCTL_CACERT", "theirs", 1);
    setenv("ETCDCTL_CERT", "theirs", 1);
    setenv("ETCD_DEFRAG_CERT", "ours", 1);
    setenv("ETCD_DEFRAG_ENDPOINTS", "not a port:x", 1);
    setenv("ETCD_DEFRAG_FREE_SPACE_ABOVE", "1Gi", 1);
    setenv("ETCD_DEFRAG_KEY", "", 1);
    defrag_options_set(options, "endpoints", "a", &err);
    defrag_options_set(options, "endpoints", "b", &err);
    defrag_options_set(options, "all", "true", &err);
    assert_int_equal(defrag_options_read_environment(options, &err), DEFRAG_OK);
    assert_string_equal(options->connection.cacert, "theirs");
    assert_string_equal(options->connection.cert, "ours");
    assert_string_equal(options->connection.endpoints, "a,b");
    assert_null(options->connection.key);
    assert_int_equal(dfg_options_check(options, DEFRAG_RUN, &err), DEFRAG_OK);
    defrag_options_free(options);
}

TEST(a_suggested_command_repeats_the_flags_but_no_secret)
{
    static const char *const flags[][2] = { { "user", "root:secret" },     { "password", "secret" },
                                            { "cacert", "my ca.pem" },     { "lock", "false" },
                                            { "free-space-above", "1Mi" }, { "output", "json" } };
    struct defrag_options *options = defrag_options_new();
    char line[256];

    EACH_CASE (flag, flags)
        defrag_options_set(options, (*flag)[0], (*flag)[1], &err);
    dfg_options_command_line(line, sizeof(line), options, "run", "");
    assert_string_equal(
        line,
        "etcd-defrag run '--cacert=my ca.pem' --user=root --free-space-above=1Mi --lock=false");
    dfg_options_command_line(line, sizeof(line), options, "run --all --lock", "");
    assert_string_equal(line, "etcd-defrag run --all --lock '--cacert=my ca.pem' --user=root");
    assert_null(defrag_options_get(options, "user"));
    assert_null(defrag_options_get(options, "password"));
    defrag_options_free(options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_are_taken_as_people_type_them),
        cmocka_unit_test(a_list_loses_its_repeats_and_takes_tls_from_the_flags),
        cmocka_unit_test(a_bad_value_is_named_and_the_old_one_stays),
        cmocka_unit_test(a_flag_beats_our_variable_which_beats_that_of_etcdctl),
        cmocka_unit_test(a_suggested_command_repeats_the_flags_but_no_secret),
    };

    clearenv();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
