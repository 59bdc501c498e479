/* Picks the command, and passes the flags and variables to the library. */
#include "arguments.h"

#include "commands.h"
#include "compat/suggest.h"
#include "completions.h"
#include "flags.h"

#include <stdlib.h>
#include <string.h>

/* A stray word may be half of a password, so only those that we can explain are shown. */
static enum defrag_code check_words(const struct command_line *line, struct defrag_error *err)
{
    const char *first = line->words[0];

    for (size_t i = 0; i < COUNT(line->words); i++) {
        const char *word = line->words[i];

        if (word && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0))
            return bad_usage(err, "Join a boolean to its flag, as in --compaction=false.",
                             "stray word \"%s\"", word);
    }
    if (line->word_count > 1)
        return bad_usage(
            err, "Give one command. Quote a value that has spaces, and join lists with commas.",
            "stray word: there is more than one that is neither a flag nor its value");
    if (!first || find_command(first))
        return DEFRAG_OK;
    if (strcmp(first, "defrag") == 0)
        return bad_usage(err, "What `etcdctl defrag --cluster` does is: etcd-defrag run --all",
                         "unknown command \"defrag\"");
    for (size_t i = 0; i < line->given_count; i++)
        if (strcmp(line->given[i].name, "password") == 0 ||
            strcmp(line->given[i].name, "user") == 0)
            first = "...";
    return bad_usage(err, "The commands are status, plan, run, hold and reconcile.",
                     "unknown command \"%.40s\"", first);
}

static enum defrag_code choose_command(enum defrag_command *command,
                                       const struct command_line *line, struct defrag_error *err)
{
    struct given_flags given = { line->given, line->given_count };
    bool dry_run = false;

    *command = find_command(line->words[0]);
    if (check_words(line, err) != DEFRAG_OK ||
        migrate_is_dry_run(&dry_run, given, err) != DEFRAG_OK)
        return err->code;
    if (dry_run && *command == DEFRAG_RECONCILE)
        return bad_usage(err, "Try one object with: etcd-defrag plan -f FILE",
                         "reconcile has no dry run");
    if (dry_run && *command == DEFRAG_HOLD)
        return bad_usage(err, "`etcd-defrag status` shows any hold.", "hold has no dry run");
    if (dry_run && *command != DEFRAG_STATUS)
        *command = DEFRAG_PLAN;
    if (!*command && migrate_suggest_run(given, err) != DEFRAG_OK)
        return err->code;
    if (!*command)
        return bad_usage(
            err,
            "The commands are status, plan, run, hold and reconcile; --help has the flags. "
            "Start with:\n  etcd-defrag status",
            "no command was given, so nothing was touched");
    return migrate_check(given, err);
}

static bool is_ours(const char *name)
{
    const struct defrag_option_info *info = NULL;

    for (size_t i = 0; (info = defrag_option_at(i)); i++)
        if (strcmp(info->name, name) == 0)
            return true;
    return false;
}

/* For other flags the last value wins, but here that would pass over a cluster in silence. */
static enum defrag_code check_one_cluster_name(const struct command_line *line,
                                               struct defrag_error *err)
{
    const char *name = NULL;

    for (size_t i = 0; i < line->given_count; i++) {
        if (strcmp(line->given[i].name, "cluster-name") != 0)
            continue;
        if (name && strcmp(name, line->given[i].value) != 0)
            return bad_usage(err,
                             "Give one command for each cluster. To see many at once, use status "
                             "with -A or -l LABELS.",
                             "--cluster-name was given twice, with different names");
        name = line->given[i].value;
    }
    return DEFRAG_OK;
}

static enum defrag_code set_options(struct defrag_options *options, const struct command_line *line,
                                    struct defrag_error *err)
{
    for (const struct given_flag *flag = line->given; flag < line->given + line->given_count;
         flag++)
        if (is_ours(flag->name) &&
            defrag_options_set(options, flag->name, flag->value, err) != DEFRAG_OK)
            return err->code;
    return defrag_options_read_environment(options, err);
}

/* Returns whether the command line asked for something that needs no cluster. */
static bool answer_at_once(enum defrag_code *code, const struct command_line *line,
                           struct defrag_error *err)
{
    const char *first = line->words[0] ? line->words[0] : "";

    if (line->wants_help || strcmp(first, "help") == 0)
        print_help(stdout, command_named(strcmp(first, "help") == 0 ? line->words[1] : first));
    else if (line->wants_version || strcmp(first, "version") == 0)
        printf("etcd-defrag %s\nlibcurl %s\n", defrag_version(), defrag_curl_version());
    else if (strcmp(first, "completion") != 0)
        return false;
    else if (line->word_count != 2 || !print_completions(stdout, line->words[1]))
        *code = bad_usage(err, "", "completion takes one of bash, zsh and fish");
    return true;
}

static enum defrag_code parse(enum defrag_command *command, struct command_line *line,
                              struct defrag_options *options, int argc, char **argv,
                              struct defrag_error *err)
{
    enum defrag_code code = DEFRAG_OK;

    if (read_command_line(line, argc, argv, err) != DEFRAG_OK)
        return err->code;
    if (answer_at_once(&code, line, err))
        return code;
    if (choose_command(command, line, err) != DEFRAG_OK ||
        check_one_cluster_name(line, err) != DEFRAG_OK)
        return err->code;
    return set_options(options, line, err);
}

enum defrag_code parse_arguments(enum defrag_command *command, struct defrag_options *options,
                                 int argc, char **argv, struct defrag_error *err)
{
    struct command_line line = { .given = calloc((size_t)argc + 1, sizeof(struct given_flag)) };

    *command = 0;
    if (!line.given)
        return bad_usage(err, "", "out of memory");

    enum defrag_code code = parse(command, &line, options, argc, argv, err);
    free(line.given);
    return code;
}
