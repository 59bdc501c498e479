/* A job written for ahrtr/etcd-defrag has flags and no command. It gets the `run` line that does
 * the same. Variables stay out of that line, because we read them under the same names. */
#include "compat/suggest.h"

#include "compat/given.h"
#include "compat/migrate.h"

#include <stdlib.h>
#include <string.h>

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
