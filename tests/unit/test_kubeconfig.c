/* The server and the credentials that a kubeconfig's entries lead to. */
#include "unit.h"

#include "kube/kubeconfig.h"
#include "util/yaml.h"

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

TEST(test_lists_have_limits)
{
    static const struct {
        const char *path;
        int most;
    } cases[] = { { "as-groups", 254 }, { "as-user-extra.scopes", 254 }, { "exec.env", 256 } };

    EACH_CASE (row, cases) {
        for (int count = row->most; count <= row->most + 1; count++) {
            cJSON *fields = cJSON_Parse("{\"exec\": {\"command\": \"a\", \"apiVersion\": \"b\"}}");
            struct dfg_kubeconfig config;

            for (int i = 0; i < count; i++)
                dfg_push(fields, row->path, cJSON_CreateString("x"));
            assert_int_equal(apply(&config, "https://host", fields),
                             count > row->most ? DEFRAG_EINVAL : DEFRAG_OK);
            dfg_kubeconfig_release(&config);
        }
    }

    cJSON *fields = cJSON_CreateObject();
    struct dfg_kubeconfig config;
    char key[1026] = "";

    memset(key, 'k', sizeof(key) - 1);
    dfg_put_key(fields, "as-user-extra", key, cJSON_CreateArray());
    assert_int_equal(apply(&config, "https://host", fields), DEFRAG_EINVAL);
    dfg_kubeconfig_release(&config);
}

static enum defrag_code read_directives(int documents, int count, int prefix_length,
                                        struct defrag_error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    cJSON *read = NULL;

    for (int document = 0; document < documents; document++) {
        for (int i = 0; i < count; i++)
            fprintf(out, "%%TAG !t%d! %0*d\n", i, prefix_length, 0);
        fputs("---\na: [!t0!x b, '%TAG']\n...\n", out);
    }
    fclose(out);

    enum defrag_code rc = dfg_yaml_read(&read, text, size, "file", err);
    cJSON_Delete(read);
    free(text);
    return rc;
}

TEST(test_tag_directives_have_limits)
{
    struct defrag_error err;

    assert_int_equal(read_directives(3, 16, 250, &err), DEFRAG_OK);
    assert_int_equal(read_directives(1, 200000, 1, &err), DEFRAG_EINVAL);
    assert_says(err.message, "file:17: more than 16 %TAG lines");
    assert_int_equal(read_directives(1, 1, 253, &err), DEFRAG_EINVAL);
    assert_says(err.message, "over 256 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_servers),
        cmocka_unit_test(test_credentials),
        cmocka_unit_test(test_lists_have_limits),
        cmocka_unit_test(test_tag_directives_have_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
