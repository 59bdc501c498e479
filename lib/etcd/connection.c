#include "etcd/connection.h"

#include "etcd/preset.h"
#include "util/event.h"
#include "util/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PEM_FILE (4 * DFG_MIB)
#define MAX_PASSWORD_FILE (16 * DFG_KIB)

struct pem_file {
    const char *flag, *path;
    char **text;
    char origin[PATH_MAX + 32];
};

static enum defrag_code read_pem(struct pem_file *file, const char *preset_path,
                                 const char *preset_name, struct defrag_error *err)
{
    char what[32];

    if (file->path || !preset_name) {
        dfg_format(what, sizeof(what), "%s", file->flag);
    } else {
        dfg_format(what, sizeof(what), "--preset %s", preset_name);
        file->path = preset_path;
    }
    if (!file->path)
        return DEFRAG_OK;
    dfg_format(file->origin, sizeof(file->origin), "%s (%s)", file->path, what);
    return dfg_read_file(file->text, NULL, file->path, MAX_PEM_FILE, what, err);
}

static enum defrag_code read_tls(struct dfg_tls *tls, const struct defrag_options *options,
                                 const struct dfg_preset *preset, struct defrag_error *err)
{
    struct pem_file ca = { "--cacert", options->connection.cacert, &tls->ca, "" };
    struct pem_file cert = { "--cert", options->connection.cert, &tls->cert, "" };
    struct pem_file key = { "--key", options->connection.key, &tls->key, "" };
    struct dfg_tls_origins origins = { ca.origin, cert.origin, key.origin };

    tls->insecure = options->connection.insecure_skip_tls_verify;
    if (options->connection.tls_server_name &&
        !(tls->server_name = strdup(options->connection.tls_server_name)))
        return dfg_fail_memory(err);
    if (read_pem(&ca, preset->ca, preset->name, err) != DEFRAG_OK ||
        read_pem(&cert, preset->cert, preset->name, err) != DEFRAG_OK ||
        read_pem(&key, preset->key, preset->name, err) != DEFRAG_OK)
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
    const char *colon = options->connection.user ? strchr(options->connection.user, ':') : NULL;
    enum dfg_source in_user = colon ? dfg_option_source(options, "user") : DFG_DEFAULT;
    enum dfg_source in_value = dfg_option_source(options, "password");
    enum dfg_source in_file = dfg_option_source(options, "password-file");

    if (!options->connection.user && (in_value || in_file))
        return dfg_fail(err, DEFRAG_EINVAL, "a password needs --user");
    if (!options->connection.user)
        return DEFRAG_OK;
    if (colon == options->connection.user)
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
    if (!(out->user = strndup(options->connection.user, strcspn(options->connection.user, ":"))))
        return dfg_fail_memory(err);
    if (in_file == strongest)
        return read_password(&out->password, options->connection.password_file, err);
    out->password =
        strdup(colon && in_user == strongest ? colon + 1 : options->connection.password);
    return out->password ? DEFRAG_OK : dfg_fail_memory(err);
}

static enum defrag_code choose_preset(struct dfg_preset *preset,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    if (!options->connection.preset && dfg_options_name_a_cluster(options))
        return DEFRAG_OK;
    if (dfg_preset_find(preset, options->connection.preset, options->connection.host_root, err) !=
        DEFRAG_OK)
        return err->code;
    if (preset->name && !options->connection.preset)
        dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL, "using --preset %s, since %s exists",
                 preset->name, preset->ca);
    return DEFRAG_OK;
}

enum defrag_code dfg_connection_from_options(struct dfg_connection *out,
                                             const struct defrag_options *options,
                                             struct defrag_error *err)
{
    struct dfg_preset preset = { 0 };

    memset(out, 0, sizeof(*out));
    if (choose_preset(&preset, options, err) != DEFRAG_OK ||
        read_tls(&out->tls, options, &preset, err) != DEFRAG_OK ||
        read_login(out, options, err) != DEFRAG_OK)
        return err->code;

    const struct dfg_tls *tls = &out->tls;
    const char *endpoints = options->connection.endpoints ? options->connection.endpoints
                            : preset.name                 ? preset.endpoints
                                          : defrag_options_get(options, "endpoints");
    out->alternatives = preset.name && !options->connection.endpoints;
    return dfg_endpoint_parse_list(out->endpoints, &out->count, endpoints,
                                   tls->ca || tls->cert || tls->insecure || tls->server_name, err);
}

void dfg_connection_release(struct dfg_connection *connection)
{
    dfg_tls_release(&connection->tls);
    free(connection->user);
    dfg_free_secret(connection->password);
    connection->user = connection->password = NULL;
}
