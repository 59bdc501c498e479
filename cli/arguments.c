#include "arguments.h"

#include "completions.h"
#include "migrate.h"

#include <argp.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FLAGS 128
#define FIRST_KEY 256
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const struct {
    const char *name;
    enum defrag_command command;
} commands[] = {
    { "status", DEFRAG_STATUS },
    { "plan", DEFRAG_PLAN },
    { "run", DEFRAG_RUN },
    { "reconcile", DEFRAG_RECONCILE },
};

static const char usage[] = "status|plan|run|reconcile";
static const char about[] =
    "Give an etcd cluster its disk space back without hurting it.\n\n"
    "  status      Show members, sizes and alarms, and what to do next\n"
    "  plan        Show what run would do now, and what it would cost\n"
    "  run         Defragment what is due: one member at a time, the leader last\n"
    "  reconcile   Carry out EtcdDefrag and EtcdDefragPolicy objects\n"
    "  completion  Print the completions for bash, zsh or fish"
    "\v"
    "Each flag has a variable: ETCD_DEFRAG_FREE_SPACE_ABOVE for --free-space-above. The connection "
    "flags also read ETCDCTL_*. A boolean is switched off as --lock=false.\n\n"
    "Exit status: 0 done or nothing due, 1 failed, 2 bad input, 3 deferred, 4 still read-only, "
    "5 see --detailed-exitcode. The manual is etcd-defrag(1).";

struct parser {
    struct argp_option table[MAX_FLAGS];
    char help[MAX_FLAGS][200];
    size_t rows;

    struct given_flag *given;
    size_t given_count;
    const char *words[2];
    size_t word_count;
    bool wants_help, wants_version;
};

/* What a user typed may hold anything, and the library is not here to make it harmless. */
__attribute__((format(printf, 3, 4))) static enum defrag_code
refuse(struct defrag_error *err, const char *hint, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    for (char *at = err->message; *at; at++)
        if (!isprint((unsigned char)*at))
            *at = '?';
    snprintf(err->hint, sizeof(err->hint), "%s", hint);
    return err->code = DEFRAG_EINVAL;
}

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

static void build_table(struct parser *parser, bool for_help)
{
    const struct defrag_option_info *info = NULL;
    const struct foreign_flag *foreign = NULL;
    const char *group = "";

    memset(parser->table, 0, sizeof(parser->table));
    parser->rows = 0;
    for (size_t i = 0; (info = defrag_option_at(i)); i++) {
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
    return refuse(err, hint, "unknown flag --%.*s", length, name);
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
            return refuse(err, "", "write -%.*s with two dashes", (int)strcspn(word, "="), word);
        if (!row || (is_long && *rest && *rest != '='))
            return is_long ? refuse_unknown(parser, word + 2, (int)length, err)
                           : refuse(err, "See etcd-defrag --help.", "unknown flag -%c", word[1]);

        bool needs_value = row->arg && !(row->flags & OPTION_ARG_OPTIONAL);
        if (*rest && (!row->arg || (!needs_value && *rest != '=')))
            return refuse(err, "Give each flag as a word of its own.", "--%s takes no value here",
                          row->name);
        if (needs_value && !*rest && ++i == argc)
            return refuse(err, "", "--%s needs a value", row->name);
    }
    return DEFRAG_OK;
}

static error_t on_argument(int key, char *value, struct argp_state *state)
{
    struct parser *parser = state->input;
    const struct argp_option *row = key == ARGP_KEY_ARG ? NULL : find_row(parser, key, NULL, 0);

    if (key == ARGP_KEY_ARG) {
        if (parser->word_count < COUNT(parser->words))
            parser->words[parser->word_count] = value;
        parser->word_count++;
    } else if (!row) {
        return ARGP_ERR_UNKNOWN;
    } else if (!row->arg) {
        *(row->key == 'h' ? &parser->wants_help : &parser->wants_version) = true;
    } else {
        /* -o=json, as kubectl takes it. */
        bool short_equals = value && *value == '=' && value == state->argv[state->next - 1] + 2;

        parser->given[parser->given_count++] =
            (struct given_flag){ row->name, value ? value + short_equals : "true" };
    }
    return 0;
}

static void print_help(struct parser *parser, FILE *out, unsigned flags)
{
    build_table(parser, true);
    argp_help(&(struct argp){ .options = parser->table, .args_doc = usage, .doc = about }, out,
              flags, "etcd-defrag");
}

static enum defrag_command find_command(const char *word)
{
    for (size_t i = 0; word && i < COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].command;
    return 0;
}

/* A stray word may be half of a password, so only those that we can explain are shown. */
static enum defrag_code check_words(const struct parser *parser, struct defrag_error *err)
{
    const char *first = parser->words[0];

    for (size_t i = 0; i < COUNT(parser->words); i++) {
        const char *word = parser->words[i];

        if (word && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0))
            return refuse(err, "Join a boolean to its flag, as in --compaction=false.",
                          "stray word \"%s\"", word);
    }
    if (parser->word_count > 1)
        return refuse(
            err, "Give one command. Quote a value that has spaces, and join lists with commas.",
            "stray word: there is more than one that is neither a flag nor its value");
    if (!first || find_command(first))
        return DEFRAG_OK;
    if (strcmp(first, "defrag") == 0)
        return refuse(err, "What `etcdctl defrag --cluster` does is: etcd-defrag run --all",
                      "unknown command \"defrag\"");
    for (size_t i = 0; i < parser->given_count; i++)
        if (strcmp(parser->given[i].name, "password") == 0 ||
            strcmp(parser->given[i].name, "user") == 0)
            first = "...";
    return refuse(err, "The commands are status, plan, run and reconcile.",
                  "unknown command \"%.40s\"", first);
}

static enum defrag_code choose_command(enum defrag_command *command, const struct parser *parser,
                                       struct defrag_error *err)
{
    struct given_flags given = { parser->given, parser->given_count };
    bool dry_run = false;

    *command = find_command(parser->words[0]);
    if (check_words(parser, err) != DEFRAG_OK ||
        migrate_is_dry_run(&dry_run, given, err) != DEFRAG_OK)
        return err->code;
    if (dry_run && *command == DEFRAG_RECONCILE)
        return refuse(err, "Try one object with: etcd-defrag plan -f FILE",
                      "reconcile has no dry run");
    if (dry_run && *command != DEFRAG_STATUS)
        *command = DEFRAG_PLAN;
    if (!*command && migrate_suggest_run(given, err) != DEFRAG_OK)
        return err->code;
    if (!*command)
        return refuse(err,
                      "The commands are status, plan, run and reconcile; --help has the flags. "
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

static enum defrag_code set_options(struct defrag_options *options, const struct parser *parser,
                                    struct defrag_error *err)
{
    for (const struct given_flag *flag = parser->given; flag < parser->given + parser->given_count;
         flag++)
        if (is_ours(flag->name) &&
            defrag_options_set(options, flag->name, flag->value, err) != DEFRAG_OK)
            return err->code;
    return defrag_options_read_environment(options, err);
}

/* Returns whether the command line asked for something that needs no cluster. */
static bool answer_at_once(enum defrag_code *code, struct parser *parser, struct defrag_error *err)
{
    const char *first = parser->words[0] ? parser->words[0] : "";

    if (parser->wants_help || strcmp(first, "help") == 0)
        print_help(parser, stdout, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_DOC);
    else if (parser->wants_version || strcmp(first, "version") == 0)
        printf("etcd-defrag %s\nlibcurl %s\n", defrag_version(), defrag_curl_version());
    else if (strcmp(first, "completion") != 0)
        return false;
    else if (parser->word_count != 2 || !print_completions(stdout, parser->words[1]))
        *code = refuse(err, "", "completion takes one of bash, zsh and fish");
    return true;
}

static enum defrag_code parse(enum defrag_command *command, struct parser *parser,
                              struct defrag_options *options, int argc, char **argv,
                              struct defrag_error *err)
{
    const struct argp argp = { .options = parser->table, .parser = on_argument };
    enum defrag_code code = DEFRAG_OK;

    build_table(parser, false);
    if (check_spelling(parser, argc, argv, err) != DEFRAG_OK)
        return err->code;
    if (argp_parse(&argp, argc, argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, parser) != 0)
        return refuse(err, "See etcd-defrag --help.", "the command line cannot be read");
    if (answer_at_once(&code, parser, err))
        return code;
    if (choose_command(command, parser, err) != DEFRAG_OK)
        return err->code;
    return set_options(options, parser, err);
}

enum defrag_code parse_arguments(enum defrag_command *command, struct defrag_options *options,
                                 int argc, char **argv, struct defrag_error *err)
{
    struct parser parser = { .given = calloc((size_t)argc + 1, sizeof(struct given_flag)) };

    *command = 0;
    if (!parser.given)
        return refuse(err, "", "out of memory");

    enum defrag_code code = parse(command, &parser, options, argc, argv, err);
    free(parser.given);
    return code;
}
