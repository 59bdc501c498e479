/* Turns the connection options, or a preset, into endpoints, TLS material and a login. */
#include "etcd/connection.h"

#include "etcd/presets.h"
#include "util/caller.h"
#include "util/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Tells the Services of one namespace from all other hosts. */

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* Returns what follows the first label and its dot, or "" if the host starts otherwise. */
static const char *parent_domain(const char *host)
{
    size_t length = strspn(host, LABEL_CHARACTERS);

    return length > 0 && host[length] == '.' ? host + length + 1 : "";
}

static bool is_domain_of(const char *domain, const char *namespace_name)
{
    size_t length = strlen(namespace_name);

    return strncasecmp(domain, namespace_name, length) == 0 &&
           (strcasecmp(domain + length, ".svc") == 0 ||
            strcasecmp(domain + length, ".svc.cluster.local") == 0);
}

bool dfg_is_service_host(const char *host, const char *namespace_name)
{
    const char *parent = parent_domain(host);

    return is_domain_of(parent, namespace_name) ||
           is_domain_of(parent_domain(parent), namespace_name);
}

#define MAX_PEM_FILE (4 * DFG_MIB)
#define MAX_PASSWORD_FILE (16 * DFG_KIB)
/* Holds some 40 URLs, and never more than DFG_MAX_ENDPOINTS. */
#define PRESET_LIST_SIZE 1024

struct pem_file {
    const char *flag, *path;
    char **text;
    char origin[PATH_MAX + 32];
};

static enum defrag_code read_pem(struct pem_file *file, const char *preset_path,
                                 const struct dfg_distribution *distribution,
                                 struct defrag_error *err)
{
    bool from_preset = !file->path && distribution;
    const char *path = from_preset ? preset_path : file->path;
    char what[32];

    if (!path)
        return DEFRAG_OK;
    if (from_preset)
        dfg_format(what, sizeof(what), "--preset %s", distribution->name);
    else
        dfg_format(what, sizeof(what), "%s", file->flag);
    dfg_format(file->origin, sizeof(file->origin), "%s (%s)", path, what);
    if (dfg_read_file(file->text, NULL, path, MAX_PEM_FILE, what, err) == DEFRAG_OK)
        return DEFRAG_OK;
    if (from_preset && distribution->if_unreadable && access(path, R_OK) != 0 && errno == EACCES)
        dfg_format(err->hint, sizeof(err->hint), "%s", distribution->if_unreadable);
    return err->code;
}

static enum defrag_code read_tls(struct dfg_tls *tls,
                                 const struct dfg_connection_settings *settings,
                                 const struct dfg_preset *preset, struct defrag_error *err)
{
    const struct dfg_distribution *distribution = preset->distribution;
    const char *server_name = settings->tls_server_name;
    struct pem_file ca = { "--cacert", settings->cacert, &tls->ca, "" };
    struct pem_file cert = { "--cert", settings->cert, &tls->cert, "" };
    struct pem_file key = { "--key", settings->key, &tls->key, "" };
    struct dfg_tls_origins origins = { ca.origin, cert.origin, key.origin };

    tls->insecure = settings->insecure_skip_tls_verify;
    if (!server_name && distribution)
        server_name = distribution->server_name;
    if (server_name && !(tls->server_name = strdup(server_name)))
        return dfg_fail_memory(err);
    if (read_pem(&ca, preset->ca, distribution, err) != DEFRAG_OK ||
        read_pem(&cert, preset->cert, distribution, err) != DEFRAG_OK ||
        read_pem(&key, preset->key, distribution, err) != DEFRAG_OK)
        return err->code;
    if (tls->cert && !tls->key)
        return dfg_fail(err, DEFRAG_EINVAL, "--cert needs --key");
    if (tls->key && !tls->cert)
        return dfg_fail(err, DEFRAG_EINVAL, "--key needs --cert");
    return dfg_tls_check(tls, &origins, err);
}

/* One line, as an editor or echo saves it. Spaces are part of the password. */
static enum defrag_code read_password(char **out, const char *path, struct defrag_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size = 0;

    /* A value that names no file may be the password itself, so it is not shown. */
    if (access(path, F_OK) != 0 && errno != EACCES)
        return dfg_fail(err, DEFRAG_EINVAL, "--password-file: there is no such file");
    if (dfg_read_file(out, &size, path, MAX_PASSWORD_FILE, "--password-file", err) != DEFRAG_OK)
        return err->code;

    char *text = *out;
    if (strlen(text) != size)
        return dfg_fail(err, DEFRAG_EINVAL, "--password-file: %s is not UTF-8 text", path);
    while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        text[--size] = '\0';
    if (dfg_starts_with(text, byte_order_mark))
        memmove(text, text + strlen(byte_order_mark), size - strlen(byte_order_mark) + 1);
    if (!*text)
        return dfg_fail(err, DEFRAG_EINVAL, "--password-file: %s is empty", path);
    return DEFRAG_OK;
}

/* Of the three places for a password, the one from the strongest source counts. */
static enum defrag_code read_login(struct dfg_connection *out, const struct defrag_options *options,
                                   struct defrag_error *err)
{
    const struct dfg_connection_settings *settings = &options->connection;
    const char *colon = settings->user ? strchr(settings->user, ':') : NULL;
    enum dfg_source in_user = colon ? dfg_option_source(options, "user") : DFG_DEFAULT;
    enum dfg_source in_value = dfg_option_source(options, "password");
    enum dfg_source in_file = dfg_option_source(options, "password-file");

    if (!settings->user && (in_value || in_file))
        return dfg_fail(err, DEFRAG_EINVAL, "a password needs --user");
    if (!settings->user)
        return DEFRAG_OK;
    if (colon == settings->user)
        return dfg_fail(err, DEFRAG_EINVAL, "--user: the name is empty");
    if (!colon && !in_value && !in_file) {
        dfg_fail(err, DEFRAG_EINVAL, "--user needs a password, and there is no terminal to ask on");
        return dfg_hint(err, "Give it with --password-file or ETCD_DEFRAG_PASSWORD.");
    }

    enum dfg_source strongest = in_value > in_file ? in_value : in_file;
    strongest = in_user > strongest ? in_user : strongest;
    if ((in_user == strongest) + (in_value == strongest) + (in_file == strongest) > 1)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "give the password once: in --user, --password or --password-file");
    if (!(out->user = strndup(settings->user, strcspn(settings->user, ":"))))
        return dfg_fail_memory(err);
    if (in_file == strongest)
        return read_password(&out->password, settings->password_file, err);
    out->password = strdup(colon && in_user == strongest ? colon + 1 : settings->password);
    return out->password ? DEFRAG_OK : dfg_fail_memory(err);
}

static enum defrag_code choose_preset(struct dfg_preset *preset,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    const struct dfg_connection_settings *settings = &options->connection;

    if (!settings->preset && dfg_options_name_a_cluster(options))
        return DEFRAG_OK;
    if (dfg_preset_find(preset, settings->preset, settings->host_root, err) != DEFRAG_OK)
        return err->code;
    if (preset->name && !settings->preset)
        dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL, "using --preset %s, since %s exists",
                 preset->name, preset->ca);
    if (preset->name && preset->distribution->note)
        dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL, "%s", preset->distribution->note);
    return DEFRAG_OK;
}

static enum defrag_code use_preset_endpoints(struct dfg_connection *out, bool local,
                                             struct defrag_error *err)
{
    const struct dfg_distribution *distribution = out->distribution;
    char list[PRESET_LIST_SIZE] = "";
    struct dfg_endpoint first;

    out->alternatives = true;
    for (size_t i = 0; i < DFG_MAX_LOCAL_URLS && distribution->urls[i].client; i++)
        dfg_append(list, sizeof(list), "%s%s", i ? "," : "", distribution->urls[i].client);
    if (dfg_endpoint_parse(&first, distribution->urls[0].client, true, err) != DEFRAG_OK)
        return err->code;
    /* Only the check of its certificate keeps a candidate that is no member out. */
    if (distribution->peer_port && !local && !out->tls.insecure)
        dfg_preset_append_peers(list, sizeof(list), distribution->peer_port, first.port);
    return dfg_endpoint_parse_list(out->endpoints, &out->count, list, true, err);
}

static bool has_tls_settings(const struct dfg_tls *tls)
{
    return tls->ca || tls->cert || tls->insecure || tls->server_name;
}

/* Anybody on the path can forge an SRV record, so none may lead into cleartext where TLS was asked
 * for. Nor may it lead a password there, unless the user has said so to us and not to etcdctl. */
static enum dfg_discovery choose_discovery(const struct dfg_connection *connection,
                                           const struct defrag_options *options)
{
    enum dfg_source consent = dfg_option_source(options, "insecure-discovery");
    bool consented = consent == DFG_FROM_FLAG || consent == DFG_FROM_VARIABLE;

    if (has_tls_settings(&connection->tls) || (connection->user && !consented))
        return DFG_DISCOVER_TLS;
    return DFG_DISCOVER_ANY;
}

static size_t length_without_root(const char *name)
{
    size_t length = strlen(name);

    return length - (length > 0 && name[length - 1] == '.');
}

bool dfg_connection_is_in_domain(const struct dfg_connection *connection,
                                 const struct dfg_endpoint *endpoint)
{
    size_t domain = length_without_root(connection->password_domain);
    size_t host = length_without_root(endpoint->host);

    /* Cleartext is reached only with the user's consent, and there a name proves nothing. */
    if (!connection->password_domain[0] || !endpoint->tls)
        return true;
    return host >= domain &&
           strncasecmp(endpoint->host + host - domain, connection->password_domain, domain) == 0 &&
           (host == domain || endpoint->host[host - domain - 1] == '.');
}

static enum defrag_code use_discovery(struct dfg_connection *out,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    const struct dfg_connection_settings *settings = &options->connection;
    const char *domain = settings->discovery_srv;
    size_t length = length_without_root(domain);

    /* The certificates must then name the domain, which a forged record cannot change. */
    if (!settings->insecure_discovery && !out->tls.server_name &&
        !(out->tls.server_name = strndup(domain, length)))
        return dfg_fail_memory(err);
    /* Otherwise a forged record could name any host that has a certificate from a public CA. */
    if (out->user && !out->tls.ca && !out->tls.server_name && !out->tls.insecure)
        dfg_format(out->password_domain, sizeof(out->password_domain), "%s", domain);
    out->discovery = choose_discovery(out, options);
    return DEFRAG_OK;
}

enum defrag_code dfg_connection_from_options(struct dfg_connection *out,
                                             const struct defrag_options *options,
                                             struct defrag_error *err)
{
    struct dfg_preset preset = { 0 };

    memset(out, 0, sizeof(*out));
    if (choose_preset(&preset, options, err) != DEFRAG_OK ||
        read_tls(&out->tls, &options->connection, &preset, err) != DEFRAG_OK ||
        read_login(out, options, err) != DEFRAG_OK)
        return err->code;
    out->distribution = preset.distribution;
    if (options->connection.discovery_srv &&
        (!options->connection.endpoints || dfg_option_is_flag(options, "discovery-srv")))
        return use_discovery(out, options, err);
    if (out->distribution && !options->connection.endpoints)
        return use_preset_endpoints(out, options->sweep.local, err);
    return dfg_endpoint_parse_list(out->endpoints, &out->count,
                                   defrag_options_get(options, "endpoints"),
                                   has_tls_settings(&out->tls), err);
}

void dfg_connection_release(struct dfg_connection *connection)
{
    dfg_tls_release(&connection->tls);
    free(connection->user);
    dfg_free_secret(connection->password);
    connection->user = connection->password = NULL;
}

const char *dfg_connection_advice_if_silent(const struct dfg_connection *connection)
{
    return connection->alternatives ? connection->distribution->if_nothing_answers : NULL;
}

const char *dfg_connection_advice_on_member(const struct dfg_connection *connection)
{
    return connection->distribution ? connection->distribution->if_member_unreachable : NULL;
}
