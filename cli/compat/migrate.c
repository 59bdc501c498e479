/* What becomes of the flags that ahrtr/etcd-defrag and etcdctl have and we do not. One that we can
 * do without gets a note. One whose loss would change what is touched, or how, is refused. */
#include "compat/migrate.h"

#include "compat/given.h"

#include <string.h>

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
