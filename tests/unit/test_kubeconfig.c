/* The server and the credentials that a kubeconfig's entries lead to. */
#include "unit.h"

#include "kube/client/kubeconfig.h"

static enum defrag_code apply(struct dfg_kubeconfig *config, const char *server, cJSON *fields)
{
    struct dfg_kube_entry entry = { fields, "/etc/kube/config" };
    struct defrag_error err;

    *config = (struct dfg_kubeconfig){ 0 };
    dfg_put_string(fields, "server", server);

    enum defrag_code rc = dfg_kubeconfig_apply(config, &entry, &entry, &err);
    cJSON_Delete(fields);
    return rc;
}

TEST(test_servers)
{
    static const char *const cases[][3] = {
        { "https://api.example.com", "https://api.example.com:443", "" },
        { "https://10.0.0.1:6443/", "https://10.0.0.1:6443", "" },
        { "https://[fd00::1]", "https://[fd00::1]:443", "" },
        { "https://[fd00::1]:6443/a", "https://[fd00::1]:6443", "/a" },
        { "https://rancher/k8s/clusters/c:1/", "https://rancher:443", "/k8s/clusters/c:1" },
        { "localhost:8080", "http://localhost:8080", "" },
        { "https://host:6443 ", "https://host:6443", "" },
        { "http://localhost", "http://localhost:80", "" },
        { "", NULL, NULL },
        { "unix:///run/api", NULL, NULL },
        { "https://host/a b", NULL, NULL },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_kubeconfig config;
        enum defrag_code rc = apply(&config, cases[i][0], cJSON_CreateObject());

        if (cases[i][1] ? rc != DEFRAG_OK || strcmp(config.endpoint.url, cases[i][1]) != 0 ||
                              strcmp(config.prefix, cases[i][2]) != 0
                        : rc != DEFRAG_EINVAL)
            fail_msg("%s: got %d, %s%s", cases[i][0], rc, config.endpoint.url, config.prefix);
        dfg_kubeconfig_release(&config);
    }
}

TEST(test_credentials)
{
    static const char *const cases[][3] = {
        { "https://host", "{\"token\": \" abc\\n\"}", "Bearer abc" },
        { "https://host", "{\"username\": \"ann\", \"password\": \"pw\"}", "Basic YW5uOnB3" },
        { "https://host", "{}", "" },
        { "http://host", "{\"token\": \"abc\"}", "" },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_kubeconfig config;

        assert_int_equal(apply(&config, cases[i][0], cJSON_Parse(cases[i][1])), DEFRAG_OK);
        assert_string_equal(config.authorization ? config.authorization : "", cases[i][2]);
        dfg_kubeconfig_release(&config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_servers),
        cmocka_unit_test(test_credentials),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
