/* Which proxy is used, and where it is. */
#include "unit.h"

#include "http/proxy.h"

TEST(no_proxy_names_hosts_as_in_go)
{
    /* clang-format off */
    static const struct {
        const char *list, *endpoint;
        bool exempt;
    } rows[] = {
        { "", "etcd.example", false },
        { "*", "etcd.example", true },
        { "other, Example ,", "etcd.example", true },
        { "example", "example", true },
        { ".example", "example", false },
        { "*.example", "a.b.example", true },
        { "ample", "etcd.example", false },
        { "etcd.example:2379", "etcd.example", true },
        { "etcd.example:443", "etcd.example", false },
        { "192.0.2.1", "192.0.2.1", true },
        { "192.0.2.1:2379", "192.0.2.1", true },
        { "192.0.2.1", "192.0.2.10", false },
        { ".1", "192.0.2.1", false },
        { "192.0.2.0/25", "192.0.2.127", true },
        { "192.0.2.0/25", "192.0.2.128", false },
        { "192.0.2.0/,192.0.2.0/33,192.0.2.0/x", "192.0.2.1", false },
        { "0.0.0.0/0", "[2001:db8::1]", false },
        { "2001:DB8:0::1", "[2001:db8::1]", true },
        { "[2001:db8::1]:2379", "[2001:db8::1]", true },
        { "2001:db8::/32", "[2001:db8:1::1]", true },
        { "2001:db8::/48", "[2001:db8:1::1]", false },
    };
    /* clang-format on */

    EACH_CASE (row, rows) {
        struct dfg_endpoint endpoint;
        struct defrag_error err;

        assert_int_equal(dfg_endpoint_parse(&endpoint, row->endpoint, true, &err), DEFRAG_OK);
        if (dfg_proxy_exempts(row->list, &endpoint) != row->exempt)
            fail_msg("\"%s\" for %s", row->list, row->endpoint);
    }
}

TEST(a_proxy_is_where_go_would_look_for_it)
{
    /* clang-format off */
    static const struct {
        const char *setting, *starts, *host;
        int port;
    } rows[] = {
        { "proxy.example", "http://proxy.example:80", "proxy.example", 80 },
        { "proxy.example:3128", "http://proxy.example:3128", "proxy.example", 3128 },
        { "HTTP://me:p%40ss@proxy.example/", "http://me:p%40ss@proxy.example:80", "proxy.example", 80 },
        { "https://[2001:db8::1]", "https://[2001:db8::1]:443", "[2001:db8::1]", 443 },
        { "socks5://proxy.example", "socks5h://proxy.example:1080", "proxy.example", 1080 },
        { "socks5h://proxy.example:9", "socks5h://proxy.example:9", "proxy.example", 9 },
        { "socks4://proxy.example", "socks4://proxy.example:1080", "proxy.example", 1080 },
        { "socks4a://proxy.example:9", "socks4a://proxy.example:9", "proxy.example", 9 },
        { "ftp://proxy.example", NULL, NULL, 0 },
        { "http://proxy.example:port", NULL, NULL, 0 },
    };
    /* clang-format on */

    EACH_CASE (row, rows) {
        struct dfg_address address;
        char *url = dfg_proxy_url(&address, row->setting);

        if (!row->starts ? url != NULL
                         : !url || !dfg_starts_with(url, row->starts) ||
                               strcmp(address.host, row->host) != 0 || address.port != row->port)
            fail_msg("%s became %s", row->setting, url ? url : "nothing");
        free(url);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_proxy_names_hosts_as_in_go),
        cmocka_unit_test(a_proxy_is_where_go_would_look_for_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
