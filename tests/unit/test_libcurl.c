#include "unit.h"

#include "http/request.h"

TEST(a_libcurl_that_we_cannot_use_is_named)
{
    static const struct {
        unsigned version;
        const char *tls;
        int features;
        const char *words;
    } rows[] = {
        { 0x075000, "OpenSSL/3.0.2", CURL_VERSION_HTTP2, NULL },
        { 0x080e01, "(GnuTLS/3.8.9) OpenSSL/3.5.1", CURL_VERSION_HTTP2, NULL },
        { 0x074f01, "OpenSSL/3.0.2", CURL_VERSION_HTTP2, "too old" },
        { 0x075801, "GnuTLS/3.7.9", CURL_VERSION_HTTP2, "GnuTLS" },
        { 0x075801, "GnuTLS/3.7.9 (OpenSSL/3.0.2)", CURL_VERSION_HTTP2, "GnuTLS" },
        { 0x075801, "OpenSSL/1.1.1w", CURL_VERSION_HTTP2, "OpenSSL/1.1.1w" },
        { 0x075801, NULL, CURL_VERSION_HTTP2, "no TLS" },
        { 0x075801, "OpenSSL/3.0.2", 0, "without HTTP/2" },
    };

    EACH_CASE (row, rows) {
        const curl_version_info_data loaded = { .version = "x",
                                                .version_num = row->version,
                                                .ssl_version = row->tls,
                                                .features = row->features };
        struct defrag_error err = { 0 };

        assert_int_equal(dfg_libcurl_check(&loaded, 3, &err),
                         row->words ? DEFRAG_EFAILED : DEFRAG_OK);
        if (row->words)
            assert_says(err.message, row->words);
    }
}

TEST(an_option_that_libcurl_refuses_is_named)
{
    struct dfg_job job = { .easy = curl_easy_init() };

    assert_false(DFG_SET(&job, CURLOPT_SSLVERSION, 999L));
    assert_says(job.error, "CURLOPT_SSLVERSION");
    curl_easy_cleanup(job.easy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_libcurl_that_we_cannot_use_is_named),
        cmocka_unit_test(an_option_that_libcurl_refuses_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
