/* What becomes of the flags and jobs that were written for ahrtr/etcd-defrag or etcdctl. */
#include "migrate.h"

#include "commands.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct setting {
    const char *value; /* NULL when it was not given. */
    char source[64];   /* "--name" or the variable. */
    bool from_flag;
};

/* Calls visit for each address of every --endpoints, or of the variable. Returns their number. */
typedef void endpoint_visitor(void *context, const char *start, int length);

/* Looks up a flag or its variable, and quotes words for a shell. */

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:,@%="

static struct setting find_variable(const char *prefix, const char *name)
{
    struct setting setting = { 0 };

    snprintf(setting.source, sizeof(setting.source), "%s%s", prefix, name);
    for (char *c = setting.source; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *value = getenv(setting.source);
    setting.value = value && *value ? value : NULL;
    return setting;
}

/* The last such flag, else the variable that starts with ETCD_DEFRAG_. */
static struct setting find_setting(struct given_flags given, const char *name)
{
    for (size_t i = given.count; i-- > 0;) {
        if (strcmp(given.flags[i].name, name) == 0) {
            struct setting setting = { .value = given.flags[i].value, .from_flag = true };
            snprintf(setting.source, sizeof(setting.source), "--%s", name);
            return setting;
        }
    }
    return find_variable("ETCD_DEFRAG_", name);
}

/* For a connection flag: as find_setting(), else the variable that starts with ETCDCTL_. */
static struct setting find_connection_setting(struct given_flags given, const char *name)
{
    struct setting setting = find_setting(given, name);

    return setting.value ? setting : find_variable("ETCDCTL_", name);
}

/* False unless the text spells a boolean, as it would for an option of ours. */
static bool read_boolean(bool *out, const char *text)
{
    static const char *const spellings[] = { "false", "true", "0",   "1",   "f",
                                             "t",     "no",   "yes", "off", "on" };

    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            *out = i % 2 == 1;
            return true;
        }
    }
    return false;
}

static bool setting_is(struct setting setting, bool wanted)
{
    bool value;

    return setting.value && read_boolean(&value, setting.value) && value == wanted;
}

/* Given, and not empty. */
static bool setting_has_text(struct setting setting)
{
    return setting.value && *setting.value;
}

static size_t each_in_list(const char *list, endpoint_visitor *visit, void *context)
{
    static const char separators[] = ", \t\r\n";
    size_t count = 0;

    for (list += strspn(list, separators); *list; list += strspn(list, separators)) {
        size_t length = strcspn(list, separators);
        visit(context, list, (int)length);
        list += length;
        count++;
    }
    return count;
}

static size_t each_endpoint(struct given_flags given, endpoint_visitor *visit, void *context)
{
    struct setting endpoints = find_connection_setting(given, "endpoints");
    size_t count = 0;

    if (!endpoints.from_flag)
        return endpoints.value ? each_in_list(endpoints.value, visit, context) : 0;
    for (size_t i = 0; i < given.count; i++) {
        if (strcmp(given.flags[i].name, "endpoints") == 0)
            count += each_in_list(given.flags[i].value, visit, context);
    }
    return count;
}

static bool is_printable_ascii(char c)
{
    return c >= ' ' && c <= '~';
}

/* Writes a word so that a shell reads it back unchanged, and a terminal only shows it. */
static void write_shell_word(FILE *out, const char *word)
{
    bool printable = true;

    if (*word && word[strspn(word, SHELL_SAFE)] == '\0') {
        fputs(word, out);
        return;
    }
    for (const char *c = word; *c; c++)
        printable = printable && is_printable_ascii(*c);
    fputs(printable ? "'" : "$'", out);
    for (const char *c = word; *c; c++) {
        if (printable && *c == '\'')
            fputs("'\\''", out);
        else if (printable || (is_printable_ascii(*c) && *c != '\'' && *c != '\\'))
            fputc(*c, out);
        else
            fprintf(out, "\\%03o", (unsigned char)*c);
    }
    fputc('\'', out);
}

/* What becomes of the flags that ahrtr/etcd-defrag and etcdctl have and we do not. One that we can
 * do without gets a note. One whose loss would change what is touched, or how, is refused. */

enum verdict { WORKS, NOTED, REFUSED };

struct foreign {
    struct foreign_flag flag;
    /* NULL means that it always works. */
    enum verdict (*judge)(struct setting setting, struct given_flags given);
    const char *equivalent;
    enum { FLAG_OR_VARIABLE, ETCDCTL_VARIABLE_TOO, FLAG_ONLY } source;
};

static bool is_given(struct given_flags given, const char *name)
{
    return setting_has_text(find_connection_setting(given, name));
}

static bool members_are_chosen(struct given_flags given)
{
    return setting_has_text(find_setting(given, "member")) ||
           setting_is(find_setting(given, "local"), true);
}

static enum verdict noted(struct setting setting, struct given_flags given)
{
    (void)given;
    return setting_is(setting, false) ? WORKS : NOTED;
}

static enum verdict refused(struct setting setting, struct given_flags given)
{
    (void)given;
    return setting_has_text(setting) ? REFUSED : WORKS;
}

static enum verdict judge_cluster(struct setting setting, struct given_flags given)
{
    return setting_is(setting, true) || members_are_chosen(given) ? WORKS : REFUSED;
}

/* There, this flag implied that only the listed endpoints are touched. */
static enum verdict judge_skipped_check(struct setting setting, struct given_flags given)
{
    if (setting_is(setting, false))
        return WORKS;
    return members_are_chosen(given) || setting_is(find_setting(given, "cluster"), true) ? NOTED
                                                                                         : REFUSED;
}

static void count_if_bare(void *count, const char *start, int length)
{
    *(size_t *)count += !memmem(start, (size_t)length, "://", 3);
}

/* Ignoring it would send in cleartext what was meant for TLS. */
static enum verdict judge_transport(struct setting setting, struct given_flags given)
{
    size_t bare = 0;

    if (setting_is(setting, true) || is_given(given, "cacert") || is_given(given, "cert") ||
        is_given(given, "preset"))
        return WORKS;

    size_t endpoints = each_endpoint(given, count_if_bare, &bare);
    struct setting domain = find_connection_setting(given, "discovery-srv");
    if (setting_has_text(domain) && (domain.from_flag || endpoints == 0))
        return setting_is(find_connection_setting(given, "insecure-discovery"), false) ? WORKS
                                                                                       : REFUSED;
    return endpoints > 0 && bare == 0 ? WORKS : REFUSED;
}

static const char timeouts[] = "--command-timeout and --defrag-timeout bound every call.";
static const char bounded[] = "Requests are small, and replies have fixed limits.";

static const struct foreign foreigners[] = {
    { .flag = { "dry-run", 0, false } },
    { .flag = { "exclude-localhost", 0, false } }, /* Members are told apart by ID, not by URL. */
    { { "cluster", 0, false },
      judge_cluster,
      .equivalent = "Every member is considered. For fewer, use --member NAME, or --local for the "
                    "one behind the endpoint." },
    { { "skip-healthcheck-cluster-endpoints", 0, false },
      judge_skipped_check,
      .equivalent = "Use --local where the other members cannot be reached, or --min-available N "
                    "where one is down." },
    { { "continue-on-error", 0, false },
      noted,
      .equivalent = "A sweep stops at a failed member, which may still be frozen. Use --member to "
                    "sweep the others." },
    { { "insecure-transport", 0, false },
      judge_transport,
      "For TLS, write --endpoints with https://, or give --cacert.",
      ETCDCTL_VARIABLE_TOO },
    { { "keepalive-time", 0, true }, noted, timeouts, FLAG_OR_VARIABLE },
    { { "keepalive-timeout", 0, true }, noted, timeouts, FLAG_OR_VARIABLE },

    /* Only etcdctl has these. Their variables are set for a whole shell, and are not meant for us.
     */
    { { "write-out", 'w', true }, refused, "Use -o table, -o json or -o yaml.", FLAG_ONLY },
    { { "auth-jwt-token", 0, true }, refused, "Use --user with --password-file.", FLAG_ONLY },
    { { "debug", 0, false }, noted, "Use --verbose.", FLAG_ONLY },
    { { "hex", 0, false }, noted, "Member IDs are always in hex.", FLAG_ONLY },
    { { "max-request-bytes", 0, true }, noted, bounded, FLAG_ONLY },
    { { "max-recv-bytes", 0, true }, noted, bounded, FLAG_ONLY },
};

const struct foreign_flag *foreign_flag_at(size_t index)
{
    return index < COUNT(foreigners) ? &foreigners[index].flag : NULL;
}

static enum defrag_code check_boolean(bool *out, struct setting setting, struct defrag_error *err)
{
    *out = false;
    if (!setting.value || read_boolean(out, setting.value))
        return DEFRAG_OK;
    return bad_usage(err, "", "%s takes true or false", setting.source);
}

enum defrag_code migrate_is_dry_run(bool *out, struct given_flags given, struct defrag_error *err)
{
    return check_boolean(out, find_setting(given, "dry-run"), err);
}

static enum defrag_code check_one(const struct foreign *foreign, struct given_flags given,
                                  struct defrag_error *err)
{
    struct setting setting = foreign->source == ETCDCTL_VARIABLE_TOO
                                 ? find_connection_setting(given, foreign->flag.name)
                                 : find_setting(given, foreign->flag.name);
    bool on = true;

    if (!setting.value || (foreign->source == FLAG_ONLY && !setting.from_flag))
        return DEFRAG_OK;
    if (!foreign->flag.takes_value && check_boolean(&on, setting, err) != DEFRAG_OK)
        return err->code;
    enum verdict verdict = foreign->judge ? foreign->judge(setting, given) : WORKS;
    if (verdict == REFUSED)
        return bad_usage(err, foreign->equivalent, "%s%s is not supported", setting.source,
                         on ? "" : "=false");
    if (verdict == NOTED)
        fprintf(stderr, "etcd-defrag: %s has no effect. %s\n", setting.source, foreign->equivalent);
    return DEFRAG_OK;
}

enum defrag_code migrate_check(struct given_flags given, struct defrag_error *err)
{
    /* A value other than true is taken to name a version to install, and is ignored. */
    struct setting version = find_setting(given, "version");

    if (setting_is(version, true))
        return bad_usage(err, "Use --version.", "%s is not supported", version.source);
    for (size_t i = 0; i < COUNT(foreigners); i++) {
        if (check_one(&foreigners[i], given, err) != DEFRAG_OK)
            return err->code;
    }
    return DEFRAG_OK;
}

/* A job written for ahrtr/etcd-defrag has flags and no command. It gets the `run` line that does
 * the same. Variables stay out of that line, because we read them under the same names. */

/* Leaves room in the hint for the notes. */
#define MAX_LINE 1100

/* The flags of that tool that we have too. */
static const char *const copied[] = {
    "discovery-srv",
    "discovery-srv-name",
    "insecure-discovery",
    "cacert",
    "cert",
    "key",
    "dial-timeout",
    "compaction",
    "insecure-skip-tls-verify",
    "move-leader",
    "auto-disalarm",
    "etcd-storage-quota-bytes",
    "wait-between-defrags",
    "disalarm-threshold",
};
static const char *const rewritten[] = { "endpoints", "user", "password", "command-timeout",
                                         "defrag-rule" };

struct suggestion {
    struct given_flags given;
    FILE *line, *notes;
};

/* Returns NULL past the last one. */
static const char *their_flag_at(size_t index)
{
    if (index < COUNT(copied))
        return copied[index];
    index -= COUNT(copied);
    if (index < COUNT(rewritten))
        return rewritten[index];
    const struct foreign_flag *foreign = foreign_flag_at(index - COUNT(rewritten));
    return foreign ? foreign->name : NULL;
}

/* Somebody who uses a flag that only we have has just forgotten the command. */
static bool is_their_job(struct given_flags given)
{
    size_t theirs = 0;
    bool any = false;

    for (size_t i = 0; their_flag_at(i); i++) {
        any = any || find_setting(given, their_flag_at(i)).value;
        for (size_t f = 0; f < given.count; f++)
            theirs += strcmp(given.flags[f].name, their_flag_at(i)) == 0;
    }
    return any && theirs == given.count;
}

static void add_flag(struct suggestion *s, const char *name, const char *value)
{
    fprintf(s->line, " --%s", name);
    if (value) {
        fputc('=', s->line);
        write_shell_word(s->line, value);
    }
}

struct endpoint_list {
    char text[2 * MAX_LINE];
    bool needs_tls;
};

static void append_endpoint(void *context, const char *start, int length)
{
    struct endpoint_list *list = context;
    size_t used = strlen(list->text);
    bool bare = !memmem(start, (size_t)length, "://", 3) && strncmp(start, "unix", 4) != 0;

    snprintf(list->text + used, sizeof(list->text) - used, "%s%s%.*s", used ? "," : "",
             list->needs_tls && bare ? "https://" : "", length, start);
}

/* Adds --endpoints. Returns whether it has exactly one address. */
static bool add_endpoints(struct suggestion *s)
{
    struct endpoint_list list = {
        .needs_tls = setting_is(find_setting(s->given, "insecure-transport"), false),
    };

    if (setting_has_text(find_setting(s->given, "discovery-srv"))) {
        if (list.needs_tls)
            add_flag(s, "insecure-transport", "false"); /* Refused, unless TLS is certain. */
        return false;
    }
    struct setting endpoints = find_setting(s->given, "endpoints"); /* They read no ETCDCTL_*. */
    size_t count = endpoints.value ? each_endpoint(s->given, append_endpoint, &list) : 0;
    if (count == 0)
        append_endpoint(&list, "127.0.0.1:2379", (int)strlen("127.0.0.1:2379"));
    if (strchr(list.text, '@')) {
        add_flag(s, "endpoints", "HOST:PORT");
        fputs("\nThe endpoints are left out, as they seem to hold a password.", s->notes);
    } else if (count == 0 || list.needs_tls || endpoints.from_flag) {
        add_flag(s, "endpoints", list.text); /* Even the default, to rule out a preset. */
    }
    return count <= 1;
}

static void add_scope(struct suggestion *s, bool one_endpoint)
{
    struct setting cluster = find_setting(s->given, "cluster");
    bool whole = setting_is(cluster, true);

    if (!whole && one_endpoint) {
        add_flag(s, "local", NULL);
        fputs("\n--local keeps to the member behind the endpoint, as they did without --cluster.",
              s->notes);
        return;
    }
    /* It outweighs the variables that ask for fewer members, which would be refused. */
    struct given_flags none = { 0 };
    if (setting_is(find_setting(none, "cluster"), false) ||
        setting_is(find_setting(none, "skip-healthcheck-cluster-endpoints"), true))
        add_flag(s, "cluster", NULL);
    if (!whole)
        fputs("\nThis takes in every member. If the endpoints are only some of them, add "
              "--member NAME for each.",
              s->notes);
}

static void add_user(struct suggestion *s)
{
    struct setting user = find_setting(s->given, "user");
    bool in_user = user.from_flag && strchr(user.value, ':');

    if (user.from_flag) {
        char name[MAX_LINE];
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(user.value, ":"), user.value);
        if (*name)
            add_flag(s, "user", name);
    }
    if (in_user || find_setting(s->given, "password").from_flag)
        fputs("\nThe password is left out: set ETCD_DEFRAG_PASSWORD, or add --password-file.",
              s->notes);
}

static void add_copies(struct suggestion *s)
{
    for (size_t i = 0; i < COUNT(copied); i++) {
        struct setting setting = find_setting(s->given, copied[i]);
        if (setting.from_flag)
            add_flag(s, copied[i], strcmp(setting.value, "true") == 0 ? NULL : setting.value);
    }
    struct setting timeout = find_setting(s->given, "command-timeout");
    if (timeout.value) /* Their one timeout was sized for the defragmentation. */
        add_flag(s, "defrag-timeout", timeout.value);
}

static void add_rule(struct suggestion *s)
{
    struct setting rule = find_setting(s->given, "defrag-rule");
    char folded[MAX_LINE + 1];

    if (!setting_has_text(rule)) {
        add_flag(s, "all", NULL);
    } else if (rule.from_flag) {
        /* A rule from a YAML block has line breaks, which matter only after a // comment. */
        snprintf(folded, sizeof(folded), "%s", rule.value);
        for (char *c = folded; !strstr(folded, "//") && (c = strpbrk(c, "\t\r\n"));)
            *c = ' ';
        add_flag(s, "defrag-rule", folded);
    }
}

static void add_their_defaults(struct suggestion *s)
{
    struct setting compaction = find_setting(s->given, "compaction");

    if (!setting_is(compaction, false)) {
        if (!compaction.value)
            add_flag(s, "compaction", NULL);
        add_flag(s, "keep-revisions", "0");
        fputs("\n--compaction discards all history, as they did. Kubernetes compacts by itself.",
              s->notes);
    }
    if (!find_setting(s->given, "move-leader").value)
        fputs("\nUnlike them, a leader hands over first, unless --move-leader=false.", s->notes);
    if (!find_setting(s->given, "auto-disalarm").value)
        fputs("\nUnlike them, NOSPACE is cleared once there is room, unless --auto-disalarm=false.",
              s->notes);
}

enum defrag_code migrate_suggest_run(struct given_flags given, struct defrag_error *err)
{
    char line[MAX_LINE + 1] = "", notes[760] = "", hint[sizeof(err->hint)];

    if (!is_their_job(given))
        return DEFRAG_OK;
    /* The last byte of each stays NUL, however much is written. */
    struct suggestion s = { given, fmemopen(line, sizeof(line) - 1, "w"),
                            fmemopen(notes, sizeof(notes) - 1, "w") };
    if (s.line && s.notes) {
        add_scope(&s, add_endpoints(&s));
        add_user(&s);
        add_copies(&s);
        add_rule(&s);
        add_their_defaults(&s);
    }
    if (s.line)
        fclose(s.line);
    if (s.notes)
        fclose(s.notes);
    /* A line that was cut short would do something else. */
    bool whole = *line && strlen(line) < MAX_LINE - 1;
    snprintf(hint, sizeof(hint),
             "The commands are status, plan, run, hold and reconcile.\n"
             "If this job was written for ahrtr/etcd-defrag, %s%s%s\n"
             "See etcd-defrag-migration(7).",
             whole ? "this does what it did:\n  etcd-defrag run"
                   : "put `run` first, and --all unless it has a rule.",
             whole ? line : "", whole ? notes : "");
    return bad_usage(err, hint, "no command was given, so nothing was touched");
}
