/* Advice that works as printed: commands that are quoted and repeat the user's flags, or else the
 * fields of a run and the values of the chart. */
#include "report/suggest.h"

#include "options/table.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define HINT_SIZE sizeof(((struct defrag_error *)0)->hint)
#define ROOM_FOR_MORE 512
#define MAX_FOREIGN_WORD 320
#define FLAG_LETTERS "abcdefghijklmnopqrstuvwxyz-"

/* What stands for a flag in a run, in a cluster's Secret and in the chart. */
static const struct setting {
    const char *flag, *field, *key, *value;
} settings[] = {
    { "all", .field = "spec.rule.all" },
    { "free-space-above", .field = "spec.rule.freeSpaceAbove" },
    { "quota-usage-above", .field = "spec.rule.quotaUsageAbove" },
    { "min-reclaim", .field = "spec.rule.minReclaim" },
    { "defrag-rule", .field = "the annotation etcd-defrag/defrag-rule" },
    { "member", .field = "spec.members" },
    { "min-available", .field = "spec.minAvailable" },
    { "compaction", .field = "spec.compaction" },
    { "keep-revisions", .field = "spec.keepRevisions" },
    { "max-pause", .field = "spec.maxPause" },
    { "deadline", .field = "spec.deadline", .value = "deadlineSeconds" },
    { "cluster-name", .field = "spec.clusterRef.name", .value = "etcd.name" },
    { "endpoints", .key = "endpoints", .value = "etcd.endpoints" },
    { "cacert", .key = "ca.crt", .value = "etcd.ca" },
    { "cert", .key = "tls.crt", .value = "etcd.clientCertificate.cert" },
    { "key", .key = "tls.key", .value = "etcd.clientCertificate.key" },
    { "user", .key = "username", .value = "etcd.user" },
    { "password", .key = "password", .value = "etcd.password" },
    { "password-file", .key = "password", .value = "etcd.password" },
    { "preset", .value = "preset" },
    { "data-dir", .value = "dataDir" },
    { "snapshot", .value = "snapshots.claim or snapshots.hostPath" },
    { "defrag-timeout", .value = "defragTimeoutSeconds" },
    { "record", .value = "cronJob.record" },
    { "ttl", .value = "cronJob.ttl" },
};

/* One of our flags, as it stands in a text. */
struct mention {
    const struct dfg_option *option;
    size_t length;
    char value[256]; /* Empty if it has none. */
};

static const struct setting *setting_of(const char *flag)
{
    static const struct setting only_a_flag = { 0 };

    for (size_t i = 0; i < DFG_COUNT(settings); i++)
        if (strcmp(settings[i].flag, flag) == 0)
            return &settings[i];
    return &only_a_flag;
}

const char *dfg_option_field(const char *name)
{
    return setting_of(name)->field;
}

struct dfg_wording dfg_wording_of(const struct defrag_options *options)
{
    const char *advice = options->command.advice;
    struct dfg_wording wording = {
        .fields = advice && strcmp(advice, DFG_ADVICE_FIELDS) == 0,
        .chart = strcmp(defrag_options_get(options, "advice"), "chart") == 0,
    };

    wording.secret = wording.fields && !dfg_options_name_a_cluster(options);
    for (size_t i = 0; wording.fields && i < DFG_COUNT(settings); i++) {
        const struct dfg_option *option = dfg_option_find(settings[i].flag);

        if (settings[i].field && (option->info.commands & DEFRAG_RECONCILE) &&
            !dfg_option_is_for_one_cluster(option) && options->given[dfg_option_index(option)])
            wording.capped |= 1U << i;
    }
    return wording;
}

/* Whether the flag would reach the reader's cluster, were the reconciler started with it. */
static bool reconciler_takes(const struct dfg_option *option, const struct dfg_wording *wording)
{
    bool for_its_own =
        dfg_option_is_for_one_cluster(option) || strcmp(option->info.group, "Hooks") == 0;

    return (option->info.commands & DEFRAG_RECONCILE) && !(wording->secret && for_its_own);
}

static bool read_mention(struct mention *out, const char *text)
{
    char name[64];
    size_t length = dfg_starts_with(text, "--") ? strspn(text, FLAG_LETTERS) : 0;

    if (length <= 2 || length >= sizeof(name))
        return false;
    dfg_format(name, sizeof(name), "%.*s", (int)length - 2, text + 2);
    *out = (struct mention){ dfg_option_find(name), length, "" };
    if (text[length] == '=') {
        const char *value = text + length + 1;
        size_t size = strcspn(value, " \n");

        while (size > 0 && strchr(".,:;)", value[size - 1]))
            size--;
        dfg_format(out->value, sizeof(out->value), "%.*s", (int)size, value);
        out->length += 1 + size;
    }
    return out->option != NULL;
}

static void append_as_flag(char *out, size_t size, const struct mention *flag)
{
    dfg_append(out, size, "--%s%s%s", flag->option->info.name, *flag->value ? "=" : "",
               flag->value);
}

/* "name: value" as in YAML, or only the name where the value is a placeholder such as DIR. */
static void append_as_yaml(char *out, size_t size, const char *name, const struct mention *flag)
{
    const char *placeholder = flag->option->info.argument;
    bool list =
        flag->option->type == DFG_OPTION_NAMES || flag->option->type == DFG_OPTION_ENDPOINTS;
    int64_t ms = 0;

    dfg_append(out, size, "%s", name);
    if (!*flag->value || (placeholder && !strpbrk(flag->value, FLAG_LETTERS "0123456789")))
        return;
    if (strstr(name, "Seconds") && dfg_parse_duration(&ms, flag->value))
        dfg_append(out, size, ": %lld", (long long)((ms + DFG_SECOND - 1) / DFG_SECOND));
    else
        dfg_append(out, size, list ? ": [\"%s\"]" : ": %s", flag->value);
}

static void append_as_value(char *out, size_t size, const struct mention *flag)
{
    const char *value = setting_of(flag->option->info.name)->value;

    if (value) {
        append_as_yaml(out, size, value, flag);
    } else {
        append_as_flag(out, size, flag);
        dfg_append(out, size, " in %s",
                   flag->option->traits & DFG_TRAIT_RULE ? "cronJob.rule" : "extraArgs");
    }
}

static void append_as_reconcilers(char *out, size_t size, const struct mention *flag,
                                  const struct dfg_wording *wording)
{
    dfg_append(out, size, "the reconciler's ");
    (wording->chart ? append_as_value : append_as_flag)(out, size, flag);
}

static void append_setting(char *out, size_t size, const struct mention *flag,
                           const struct dfg_wording *wording)
{
    const struct setting *setting = setting_of(flag->option->info.name);

    if (!wording->fields) {
        append_as_value(out, size, flag);
    } else if (setting->field) {
        append_as_yaml(out, size, setting->field, flag);
        if (wording->capped & 1U << (setting - settings)) {
            dfg_append(out, size, " (within ");
            append_as_reconcilers(out, size, &(struct mention){ .option = flag->option }, wording);
            dfg_append(out, size, ")");
        }
    } else if (setting->key && wording->secret) {
        dfg_append(out, size, "the Secret's %s", setting->key);
    } else if (reconciler_takes(flag->option, wording)) {
        append_as_reconcilers(out, size, flag, wording);
    } else {
        dfg_append(out, size, "the command line's ");
        append_as_flag(out, size, flag);
    }
}

/* How much of the text, from its start, is a command or was worded by dfg_suggest(). */
static size_t verbatim_length(const char *text, bool starts_line)
{
    static const char *const programs[] = { "etcdctl ", "etcdutl ", "kubectl ", "etcd-defrag ",
                                            "it would run: " };

    if (*text == '`')
        return 1 + strcspn(text + 1, "`\n") + (text[1 + strcspn(text + 1, "`\n")] == '`');
    if (starts_line && dfg_starts_with(text, "  "))
        return strcspn(text, "\n");
    for (size_t i = 0; i < DFG_COUNT(programs); i++)
        if (dfg_starts_with(text, programs[i]))
            return strcspn(text, "\n");
    return 0;
}

void dfg_reword(char *text, size_t size, const struct dfg_wording *wording)
{
    char out[HINT_SIZE];
    size_t used = 0, room = size < sizeof(out) ? size : sizeof(out);
    struct mention flag;

    if (!wording->fields && !wording->chart)
        return;
    for (const char *at = text; *at && used + 1 < room;) {
        bool starts_word = at == text || strchr(" (\n", at[-1]);
        size_t kept = starts_word ? verbatim_length(at, at == text || at[-1] == '\n') : 0;
        size_t command = dfg_starts_with(at, "run --") ? strlen("run ") : 0;

        if (!kept && starts_word && read_mention(&flag, at + command)) {
            out[used] = '\0';
            append_setting(out, room, &flag, wording);
            used += strlen(out + used);
            at += command + flag.length;
            continue;
        }
        for (kept += !kept; kept > 0 && used + 1 < room; kept--)
            out[used++] = *at++;
    }
    out[used] = '\0';
    memcpy(text, out, used + 1);
}

/* False if the word was cut short, or altered to be harmless on a terminal. */
static bool append_word(char *out, size_t size, const char *word)
{
    char shown[HINT_SIZE];

    dfg_format(shown, sizeof(shown), "%s", word);
    dfg_append_shell_word(out, size, word);
    return strcmp(shown, word) == 0 && strlen(out) + 1 < size;
}

static bool append_command(char *out, size_t size, const char *command)
{
    bool whole = true;

    while (*command) {
        const char *next = strstr(command, " --");
        size_t length = next ? (size_t)(next - command) : strlen(command);
        char word[HINT_SIZE];

        snprintf(word, sizeof(word), "%.*s", (int)length, command);
        whole &= append_word(out, size, word);
        command += length + (next != NULL);
    }
    return whole;
}

static bool append_flag(char *out, size_t size, const struct defrag_options *options,
                        const struct dfg_option *option)
{
    const char *value = options->given[dfg_option_index(option)];
    size_t length = option->type == DFG_OPTION_SECRET ? strcspn(value, ":") : strlen(value);
    bool bare = option->type == DFG_OPTION_BOOLEAN &&
                strcmp(defrag_options_get(options, option->info.name), "true") == 0;
    char word[HINT_SIZE];

    snprintf(word, sizeof(word), "--%s%s%.*s", option->info.name, bare ? "" : "=",
             bare ? 0 : (int)length, value);
    return append_word(out, size, word);
}

static bool has_flag(const char *command, const char *name)
{
    for (const char *flag = strstr(command, " --"); flag; flag = strstr(flag + 1, " --"))
        if (dfg_starts_with(flag + 3, name) && strchr(" =", flag[3 + strlen(name)]))
            return true;
    return false;
}

/* Once a run has saved its snapshot, the same file name would be refused. */
static bool is_used_up(const struct defrag_options *options, const struct dfg_option *option)
{
    struct stat info;

    return strcmp(option->info.name, "snapshot") == 0 && options->sweep.snapshot &&
           stat(options->sweep.snapshot, &info) == 0 && !S_ISDIR(info.st_mode);
}

static bool is_irrelevant(const char *command, const struct dfg_option *option)
{
    if (dfg_starts_with(command, "hold"))
        return !(option->info.commands & DEFRAG_HOLD);
    if (option->traits & DFG_TRAIT_RULE)
        return dfg_starts_with(command, "status") || has_flag(command, "all");
    return dfg_starts_with(command, "status") &&
           (strcmp(option->info.group, "Pace") == 0 || strcmp(option->info.group, "Safety") == 0);
}

/* Variables stay set in the user's shell. The options of a reconciler are not the reader's. */
static bool is_repeated(const struct defrag_options *options, const struct dfg_option *option,
                        const struct dfg_wording *wording)
{
    const char *name = option->info.name;

    return options->source[dfg_option_index(option)] == DFG_FROM_FLAG &&
           (option->traits & DFG_TRAIT_REPEAT) && !is_used_up(options, option) &&
           (!wording->fields || strcmp(name, "namespace") == 0 ||
            strcmp(name, "cluster-name") == 0);
}

bool dfg_options_command_line(char *out, size_t size, const struct defrag_options *options,
                              const char *command, const char *omitted)
{
    struct dfg_wording wording = dfg_wording_of(options);

    dfg_format(out, size, "etcd-defrag");

    bool whole = append_command(out, size, command);
    for (size_t i = 0; i < dfg_option_count; i++) {
        const struct dfg_option *option = &dfg_option_table[i];

        if (is_repeated(options, option, &wording) && !has_flag(command, option->info.name) &&
            !has_flag(omitted, option->info.name) && !is_irrelevant(command, option))
            whole &= append_flag(out, size, options, option);
    }
    return whole;
}

/* No resource or value may ask for --delete-events. And while a control plane's own etcd is full,
 * its release cannot be changed, so a rescue is run on a node. */
static bool needs_command_line(const char *command, const struct defrag_options *options,
                               const struct dfg_wording *wording)
{
    bool rescues = has_flag(command, "compaction") || has_flag(command, "lock");

    return !dfg_starts_with(command, "run") || has_flag(command, "delete-events") ||
           has_flag(command, "local") ||
           (!wording->fields && (!wording->chart || (options->connection.preset && rescues)));
}

static void suggest_settings(struct defrag_error *err, const char *command,
                             const struct dfg_wording *wording)
{
    char line[HINT_SIZE] = "";
    struct mention flag;

    for (const char *at = strstr(command, " --"); at; at = strstr(at + 1, " --")) {
        if (!read_mention(&flag, at + 1))
            continue;
        if (flag.option->type == DFG_OPTION_BOOLEAN && !*flag.value && wording->fields)
            dfg_format(flag.value, sizeof(flag.value), "true");
        dfg_append(line, sizeof(line), *line ? ", " : " with ");
        append_setting(line, sizeof(line), &flag, wording);
    }
    dfg_hint(err, "  %s%s", wording->fields ? "a run" : "the release's next run", line);
}

static void suggest_command(struct defrag_error *err, const struct defrag_options *options,
                            const char *command, const char *omitted)
{
    struct dfg_wording wording = dfg_wording_of(options);
    char line[HINT_SIZE];

    /* A command that was cut short or altered would do something else. */
    if (dfg_options_command_line(line, sizeof(line), options, command, omitted) &&
        strlen(err->hint) + strlen(line) < sizeof(err->hint) - ROOM_FOR_MORE) {
        dfg_hint(err, "  %s%s", line,
                 wording.fields && !wording.secret ? " (and the reconciler's connection flags)"
                                                   : "");
        return;
    }
    *line = '\0';
    append_command(line, sizeof(line), command);
    dfg_hint(err, "  etcd-defrag%s (and the flags that you gave)", line);
}

void dfg_suggest_without(struct defrag_error *err, const struct defrag_options *options,
                         const char *omitted, const char *format, ...)
{
    struct dfg_wording wording = dfg_wording_of(options);
    char command[HINT_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(command, sizeof(command), format, args);
    va_end(args);
    if (needs_command_line(command, options, &wording))
        suggest_command(err, options, command, omitted);
    else
        suggest_settings(err, command, &wording);
}

enum defrag_code dfg_hint_words(struct defrag_error *err, const char *lead_in,
                                const char *const *words)
{
    char line[HINT_SIZE] = "";

    for (; *words; words++) {
        char word[MAX_FOREIGN_WORD] = "";
        bool whole = append_word(word, sizeof(word), *words);

        dfg_append(line, sizeof(line), "%s", whole ? word : " NAME");
    }
    return dfg_hint(err, "%s%s", lead_in, line);
}
