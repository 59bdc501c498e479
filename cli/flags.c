/* The command line: splits it with argp, prints --help, and hands flags and variables to the
 * library. */
#include "flags.h"

#include "commands.h"
#include "completions.h"
#include "migrate.h"

#include <argp.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORDS 2

struct command_line {
    struct given_flag *given; /* The caller allocates argc of them. */
    size_t given_count;
    const char *words[MAX_WORDS]; /* The first few that are not flags. */
    size_t word_count;
    bool wants_help, wants_version;
};

/* Splits the command line into flags and words with argp, and prints --help. */

#define MAX_FLAGS 128
#define FIRST_KEY 256

static const char usage[] = "status|plan|run|hold|reconcile";
static const char about[] =
    "Give an etcd cluster its disk space back without hurting it.\n\n"
    "  status      Show members, sizes and alarms, and what to do next\n"
    "  plan        Show what run would do now, and what it would cost\n"
    "  run         Defragment what is due: one member at a time, the leader last\n"
    "  hold        Keep every runner off a cluster, as during an upgrade\n"
    "  reconcile   Carry out EtcdDefrag and EtcdDefragPolicy objects\n"
    "  completion  Print the completions for bash, zsh or fish\n\n"
    "COMMAND --help shows only that command's flags, with examples.";
static const char footer[] =
    "Each flag has a variable: ETCD_DEFRAG_FREE_SPACE_ABOVE for --free-space-above. The connection "
    "flags also read ETCDCTL_*. A boolean is switched off as --lock=false.\n\n"
    "Exit status: 0 done or nothing due, 1 failed, 2 bad input, 3 deferred, 4 still read-only, "
    "5 see --detailed-exitcode. The manual is etcd-defrag(1).";

struct parser {
    struct argp_option table[MAX_FLAGS];
    char help[MAX_FLAGS][200];
    size_t rows;
    struct command_line *line;
    const struct command *command; /* Whose flags the help shows, or NULL for all. */
};

static void add_row(struct parser *parser, const char *name, char letter, const char *argument,
                    int flags, const char *help)
{
    size_t row = parser->rows++;

    parser->table[row] = (struct argp_option){
        .name = name,
        .key = !name    ? 0
               : letter ? letter
                        : FIRST_KEY + (int)row,
        .arg = argument,
        .flags = flags,
        .doc = help,
    };
}

/* Help shows a boolean bare, and parsing lets it take "=false". */
static void add_option(struct parser *parser, const struct defrag_option_info *info, bool for_help)
{
    char *help = parser->help[parser->rows];
    bool boolean = !info->argument;
    bool long_choice = !boolean && strlen(info->argument) > 20;
    int length = snprintf(help, sizeof(parser->help[0]), "%s%s%s", info->help,
                          long_choice ? ": " : "", long_choice ? info->argument : "");

    for (char *bar = help; (bar = strchr(bar, '|'));)
        *bar = ' ';
    if (info->fallback && strcmp(info->fallback, "false") != 0)
        snprintf(help + length, sizeof(parser->help[0]) - (size_t)length, " (%s)", info->fallback);
    if (boolean && !for_help)
        add_row(parser, info->name, info->letter, "BOOL", OPTION_ARG_OPTIONAL, help);
    else
        add_row(parser, info->name, info->letter, long_choice ? "NAME" : info->argument, 0, help);
}

static bool is_listed(const char *list, const char *word)
{
    char spaced[64];

    snprintf(spaced, sizeof(spaced), " %s ", word);
    return list && strstr(list, spaced);
}

static bool belongs_to(const struct command *command, const struct defrag_option_info *info)
{
    return (info->commands & command->bit) && !is_listed(command->borrowed, info->group) &&
           !is_listed(command->borrowed, info->name);
}

static void build_table(struct parser *parser, bool for_help)
{
    const struct defrag_option_info *info = NULL;
    const struct foreign_flag *foreign = NULL;
    const char *group = "";

    for (size_t i = 0; (info = defrag_option_at(i)); i++) {
        if (parser->command && !belongs_to(parser->command, info))
            continue;
        if (for_help && strcmp(group, info->group) != 0)
            add_row(parser, NULL, 0, NULL, 0, group = info->group);
        add_option(parser, info, for_help);
    }
    for (size_t i = 0; !for_help && (foreign = foreign_flag_at(i)); i++)
        add_row(parser, foreign->name, foreign->letter, "VALUE",
                foreign->takes_value ? 0 : OPTION_ARG_OPTIONAL, NULL);
    if (for_help)
        add_row(parser, NULL, 0, NULL, 0, "About");
    add_row(parser, "help", 'h', NULL, 0, "Show this help");
    add_row(parser, "version", 0, NULL, 0, "Show our version and libcurl's");
}

static const struct argp_option *find_row(const struct parser *parser, int key, const char *name,
                                          size_t length)
{
    for (const struct argp_option *row = parser->table; row->name; row++)
        if (name ? strlen(row->name) == length && strncmp(row->name, name, length) == 0
                 : row->key == key)
            return row;
    return NULL;
}

static enum defrag_code refuse_unknown(const struct parser *parser, const char *name, int length,
                                       struct defrag_error *err)
{
    char hint[128] = "See etcd-defrag --help.";

    for (const struct argp_option *row = parser->table; row->name; row++) {
        if (strncmp(row->name, name, (size_t)length) == 0 && row->doc) {
            snprintf(hint, sizeof(hint), "Flags are spelled out in full, such as --%s.", row->name);
            break;
        }
    }
    return bad_usage(err, hint, "unknown flag --%.*s", length, name);
}

/* argp would take an abbreviation, and echo the value of a misspelled --password. */
static enum defrag_code check_spelling(const struct parser *parser, int argc, char **argv,
                                       struct defrag_error *err)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        const char *word = argv[i];

        if (word[0] != '-' || !word[1])
            continue;

        bool is_long = word[1] == '-';
        size_t length = is_long ? strcspn(word + 2, "=: ") : 0;
        const char *rest = word + 2 + length;
        const struct argp_option *row =
            find_row(parser, word[1], is_long ? word + 2 : NULL, length);
        if (!is_long && find_row(parser, 0, word + 1, strcspn(word + 1, "=")))
            return bad_usage(err, "", "write -%.*s with two dashes", (int)strcspn(word, "="), word);
        if (!row || (is_long && *rest && *rest != '='))
            return is_long ? refuse_unknown(parser, word + 2, (int)length, err)
                           : bad_usage(err, "See etcd-defrag --help.", "unknown flag -%c", word[1]);

        bool needs_value = row->arg && !(row->flags & OPTION_ARG_OPTIONAL);
        if (*rest && (!row->arg || (!needs_value && *rest != '=')))
            return bad_usage(err, "Give each flag as a word of its own.",
                             "--%s takes no value here", row->name);
        /* After an empty shell variable, the next flag would become the value, and be shown. */
        if (needs_value && !*rest && (++i == argc || strncmp(argv[i], "--", 2) == 0))
            return bad_usage(err,
                             i < argc ? "Join a value that starts with -- to its flag with =." : "",
                             "--%s needs a value", row->name);
    }
    return DEFRAG_OK;
}

static error_t on_argument(int key, char *value, struct argp_state *state)
{
    const struct parser *parser = state->input;
    struct command_line *line = parser->line;
    const struct argp_option *row = key == ARGP_KEY_ARG ? NULL : find_row(parser, key, NULL, 0);

    if (key == ARGP_KEY_ARG) {
        if (line->word_count < MAX_WORDS)
            line->words[line->word_count] = value;
        line->word_count++;
    } else if (!row) {
        return ARGP_ERR_UNKNOWN;
    } else if (!row->arg) {
        *(row->key == 'h' ? &line->wants_help : &line->wants_version) = true;
    } else {
        /* -o=json, as kubectl takes it. */
        bool short_equals = value && *value == '=' && value == state->argv[state->next - 1] + 2;

        line->given[line->given_count++] =
            (struct given_flag){ row->name, value ? value + short_equals : "true" };
    }
    return 0;
}

/* For one command, or for all of them if it is NULL. */
static void print_help(FILE *out, const struct command *command)
{
    struct parser parser = { .command = command };
    char text[2048];
    const struct argp argp = { .options = parser.table,
                               .args_doc = command ? command->name : usage,
                               .doc = text };

    if (command)
        snprintf(
            text, sizeof(text), "%s.\n\n%s\v%s%s", command->help, command->examples,
            command->borrowed
                ? "It also accepts the other flags of run, so that one line can be tried first.\n\n"
                : "",
            footer);
    else
        snprintf(text, sizeof(text), "%s\v%s", about, footer);
    build_table(&parser, true);
    argp_help(&argp, out, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_DOC, "etcd-defrag");
}

static enum defrag_code read_command_line(struct command_line *line, int argc, char **argv,
                                          struct defrag_error *err)
{
    struct parser parser = { .line = line };
    const struct argp argp = { .options = parser.table, .parser = on_argument };

    build_table(&parser, false);
    if (check_spelling(&parser, argc, argv, err) != DEFRAG_OK)
        return err->code;
    if (argp_parse(&argp, argc, argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, &parser) != 0)
        return bad_usage(err, "See etcd-defrag --help.", "the command line cannot be read");
    return DEFRAG_OK;
}

/* Picks the command, and passes the flags and variables to the library. */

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
