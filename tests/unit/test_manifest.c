/* Reading manifests and YAML, and refusing bad ones. */
#include "unit.h"

#include "kube/names.h"
#include "resources/manifest.h"
#include "util/yaml.h"

#define TYPE "apiVersion: " DFG_API_VERSION "\nkind: EtcdDefrag\n"
#define HEAD TYPE "spec:\n  clusterRef: {name: main}\n"
#define RUN HEAD "  rule: {freeSpaceAbove: 1Ki}\n"
#define JSON                                                                                       \
    "{\n\t\"apiVersion\":\"" DFG_API_VERSION "\",\t\"kind\":\"EtcdDefrag\",\"spec\":{"             \
    "\"clusterRef\":{\"name\":\"m\\u0061in\"},\"rule\":{\"freeSpaceAbove\":1024}}}"

TEST(test_forms_of_one_run)
{
    static const char *const cases[] = {
        RUN,
        JSON,
        "\xef\xbb\xbf" RUN,
        "%YAML 1.1\n---\n" RUN "...\n",
        "---\n# nothing\n---\nkind: Secret\na: 1\na: 2\n---\n" RUN "---\n",
        "{\"kind\": \"List\", \"items\": [{\"kind\": \"Pod\"}, " JSON "]}",
        RUN "---\nkind: EtcdDefragPolicy\n",
        RUN "status: {phase: Complete, more: [1]}\nmetadata: {managedFields: [{}], uid: x}\n",
        HEAD "  rule:\r\n    freeSpaceAbove: '1Ki' # why not\r\n    all: no\r\n    minReclaim:\r\n",
        HEAD "  rule: {freeSpaceAbove: 0x400}\n",
        HEAD "  rule: {freeSpaceAbove: 1_024}\n",
        "status: &a {freeSpaceAbove: 1Ki}\n" HEAD "  rule: *a\n",
        "status: &a {freeSpaceAbove: 9, all: false}\n" HEAD
        "  rule: {<<: *a, freeSpaceAbove: 1Ki}\n",
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct dfg_manifest manifest;
        struct defrag_error err;

        if (dfg_manifest_parse(&manifest, cases[i], strlen(cases[i]), "f", NULL, &err))
            fail_msg("case %zu: %s", i, err.message);
        assert_string_equal(manifest.spec.cluster, "main");
        assert_int_equal(manifest.spec.rule.free_space_above, 1024);
        assert_false(manifest.spec.rule.all || manifest.spec.is_policy);
        dfg_manifest_release(&manifest);
    }
}

static void assert_refused(const char *text, const char *words)
{
    struct dfg_manifest manifest;
    struct defrag_error err = { 0 };

    if (dfg_manifest_parse(&manifest, text, strlen(text), "f", NULL, &err) != DEFRAG_EINVAL ||
        !strstr(err.message, words))
        fail_msg("wanted \"%s\", got \"%s\"", words, err.message);
    dfg_manifest_release(&manifest);
}

TEST(test_errors_give_file_line_and_field)
{
    static const char *const cases[][2] = {
        { "", "f holds no object of kind EtcdDefrag" },
        { TYPE, "f:1: spec.clusterRef.name: is required" },
        { "kind: EtcdDefrag\napiVersion: v1\n", "f:2: apiVersion: \"v1\" is not" },
        { HEAD "  rules: {}\n", "f:5: spec.rules: unknown field" },
        { HEAD "  Rule: {}\n", "f:5: spec.Rule: unknown field" },
        { HEAD "rule: {}\n", "f:5: rule: unknown field" },
        { RUN "  rule: {}\n", "f:6: spec.rule: already given in line 5" },
        { HEAD "  rule:\n    all: 'true'\n", "f:6: spec.rule.all: \"true\" is not true or false" },
        { HEAD "  rule: {freeSpaceAbove: 1e9}\n", "f:5: spec.rule.freeSpaceAbove: 1e9 is not" },
        { HEAD "  rule: {quotaUsageAbove: 80}\n", "quotaUsageAbove: 80 is not a share" },
        { HEAD "  rule: {minReclaim: 1Mi}\n", "f:5: spec.rule: minReclaim needs quotaUsageAbove" },
        { TYPE "spec: {clusterRef: {name: 123}}",
          "f:3: spec.clusterRef.name: 123 is not a string" },
        { RUN "metadata: {annotations: {etcd-defrag/defrag-rule: dbSize > 1}}", "be combined" },
        { RUN "metadata: {name: Tonight}", "f:6: metadata.name: \"Tonight\" is not" },
        { RUN "---\n" RUN, "f:7: a second EtcdDefrag; the first is in line 1" },
        { HEAD "\trule: {}\n", "f:5: not valid YAML" },
        { HEAD "  rule: {{ .Values.rule }}\n", "f:5: a key must be a word" },
        { HEAD "  rule: *nothing\n", "f:5: an alias" },
        { "a: &a [*a]\n", "f:1: an alias" },
        { TYPE "spec: {clusterRef: {name: \"a\\0b\"}}", "f:3: text may not hold a NUL" },
        { "# caf\xe9\n" RUN, "f: byte 6: not UTF-8" },
    };

    for (size_t i = 0; i < DFG_COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(test_limits)
{
    char text[4096] = "", bomb[2048] = "- &a0 x\n";

    memset(text, '[', sizeof(text) - 1);
    assert_refused(text, "more than 64 levels");
    for (int i = 0; i < 40; i++) {
        char line[64];

        dfg_format(line, sizeof(line), "- &a%d [*a%d, *a%d]", i + 1, i, i);
        stpcpy(stpcpy(bomb + strlen(bomb), line), "\n");
    }
    assert_refused(bomb, "with aliases written out");
}

TEST(test_yaml_keeps_types_and_all_64_bits)
{
    cJSON *tree = cJSON_CreateObject();

    dfg_put(tree, "size", dfg_integer(INT64_MAX));
    dfg_put_string(tree, "id", "8e21");
    dfg_put_string(tree, "a.word", "Off");
    dfg_push(tree, "a.lines", cJSON_CreateString("one\ntwo"));

    char *text = dfg_yaml_write(tree);
    assert_string_equal(text, "size: 9223372036854775807\nid: \"8e21\"\na:\n  word: \"Off\"\n"
                              "  lines:\n  - |-\n    one\n    two\n");
    free(text);
    dfg_put(tree, "a.lost", NULL);
    assert_null(dfg_yaml_write(tree));
    assert_null(cJSON_PrintUnformatted(tree));
    cJSON_Delete(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_forms_of_one_run),
        cmocka_unit_test(test_errors_give_file_line_and_field),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_yaml_keeps_types_and_all_64_bits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
