/* Suggested commands, and advice for readers who have no command line. */
#include "unit.h"

#include "report/suggest.h"

static struct defrag_error err;

/* flags holds names and values in turn. */
static struct defrag_options *options_with(bool fields, const char *const *flags)
{
    struct defrag_options *options = defrag_options_new();

    for (; *flags; flags += 2)
        assert_int_equal(defrag_options_set(options, flags[0], flags[1], &err), DEFRAG_OK);
    if (fields)
        options->command.advice = DFG_ADVICE_FIELDS;
    return options;
}

#define FLAGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define CHART "advice", "chart"
#define TENANT "namespace", "shop", "cluster-name", "main"
#define PATHS "snapshot", "/backups", "host-root", "/host", "defrag-timeout", "9m"

TEST(every_word_of_another_programs_command_is_quoted)
{
    static const char *const cases[][2] = {
        { "app", "app" },
        { "app; touch x #", "'app; touch x #'" },
        { "it's $(id)", "'it'\\''s $(id)'" },
        { "two\nlines", "NAME" },
    };
    char expected[128], endless[1000] = "";

    EACH_CASE (each, cases) {
        err = (struct defrag_error){ 0 };
        dfg_hint_command(&err, "Or:", "etcdctl", (*each)[0], "root");
        snprintf(expected, sizeof(expected), "Or: etcdctl %s root", (*each)[1]);
        assert_string_equal(err.hint, expected);
    }
    memset(endless, ';', sizeof(endless) - 1);
    dfg_hint_command(&err, "Or:", "etcdctl", endless, "root");
    assert_says(err.hint, "\nOr: etcdctl NAME root");
}

TEST(a_suggestion_fits_its_reader)
{
    const struct {
        bool fields;
        const char *const *flags, *command, *hint;
    } cases[] = {
        { false, FLAGS("user", "app; touch x #:secret"), "run --delete-events=*",
          "  etcd-defrag run '--delete-events=*' '--user=app; touch x #'" },
        { false, FLAGS("cacert", "ca.pem"), "status --under=/a b/$(id) --prefixes",
          "  etcd-defrag status '--under=/a b/$(id)' --prefixes --cacert=ca.pem" },
        { false, FLAGS("cacert", "two\nlines"), "run",
          "  etcd-defrag run (and the flags that you gave)" },
        { true, FLAGS(TENANT, PATHS), "run --all --keep-revisions=0 --member=1a",
          "  a run with spec.rule.all: true, spec.keepRevisions: 0, spec.members: [\"1a\"]" },
        { true, FLAGS(TENANT, PATHS), "run --lock=false",
          "  a run with the reconciler's --lock=false" },
        { true, FLAGS(TENANT, PATHS), "hold --release",
          "  etcd-defrag hold --release --namespace=shop --cluster-name=main" },
        { true, FLAGS(TENANT, PATHS), "run --compaction --delete-events=shop",
          "  etcd-defrag run --compaction --delete-events=shop --namespace=shop "
          "--cluster-name=main" },
        { true, FLAGS(TENANT, "cacert", "/etcd/ca"), "status",
          "  etcd-defrag status --namespace=shop --cluster-name=main (and the reconciler's "
          "connection flags)" },
        { true, FLAGS(TENANT, CHART), "run --defrag-timeout=10m",
          "  a run with the reconciler's defragTimeoutSeconds: 600" },
        { false, FLAGS(CHART), "run --all --min-available=0",
          "  the release's next run with --all in cronJob.rule, --min-available=0 in extraArgs" },
        { false, FLAGS(CHART, "preset", "kubeadm"), "run --compaction",
          "  etcd-defrag run --compaction --preset=kubeadm" },
    };

    EACH_CASE (each, cases) {
        struct defrag_options *options = options_with(each->fields, each->flags);

        err = (struct defrag_error){ 0 };
        dfg_suggest(&err, options, "%s", each->command);
        assert_string_equal(err.hint, each->hint);
        defrag_options_free(options);
    }
}

TEST(advice_names_what_its_reader_can_change)
{
    const struct {
        bool fields;
        const char *const *flags, *text, *reworded;
    } cases[] = {
        { false, FLAGS(TENANT), "Raise --max-pause.", "Raise --max-pause." },
        { true, FLAGS(TENANT), "Raise --max-pause.", "Raise spec.maxPause." },
        { true, FLAGS(TENANT, "max-pause", "5s"), "Raise --max-pause.",
          "Raise spec.maxPause (within the reconciler's --max-pause)." },
        { true, FLAGS(TENANT), "Add --min-available=1: it\n--member: no",
          "Add spec.minAvailable: 1: it\nspec.members: no" },
        { true, FLAGS(TENANT), "Give --cert and --key, or use run --compaction",
          "Give the Secret's tls.crt and the Secret's tls.key, or use spec.compaction" },
        { true, FLAGS(TENANT), "Add --snapshot=DIR.", "Add the command line's --snapshot=DIR." },
        { true, FLAGS(TENANT, "preset", "k3s"), "Add --snapshot=DIR.",
          "Add the reconciler's --snapshot=DIR." },
        { true, FLAGS(TENANT), "Set --quota-backend-bytes; `status --prefixes` or --all",
          "Set --quota-backend-bytes; `status --prefixes` or spec.rule.all" },
        { true, FLAGS(TENANT), "See: kubectl get sts --watch\nOr --all",
          "See: kubectl get sts --watch\nOr spec.rule.all" },
        { false, FLAGS(CHART), "--deadline (30m) passed. Add --snapshot=DIR or --wait=5m.",
          "deadlineSeconds (30m) passed. Add snapshots.claim or snapshots.hostPath or --wait=5m in "
          "extraArgs." },
    };

    EACH_CASE (each, cases) {
        struct defrag_options *options = options_with(each->fields, each->flags);
        struct dfg_wording wording = dfg_wording_of(options);
        char text[256];

        snprintf(text, sizeof(text), "%s", each->text);
        dfg_reword(text, sizeof(text), &wording);
        assert_string_equal(text, each->reworded);
        defrag_options_free(options);
    }
}

TEST(reworded_text_is_cut_to_its_buffer)
{
    char text[12] = "--all --all";

    dfg_reword(text, sizeof(text), &(struct dfg_wording){ .fields = true });
    assert_string_equal(text, "spec.rule.a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_word_of_another_programs_command_is_quoted),
        cmocka_unit_test(a_suggestion_fits_its_reader),
        cmocka_unit_test(advice_names_what_its_reader_can_change),
        cmocka_unit_test(reworded_text_is_cut_to_its_buffer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
