/* Parses endpoints in the forms that etcdctl takes. libcurl's URL parser cannot serve here:
 * these include ":2379", IPv6 without brackets, and sockets named like "unix://host:2379". */
#include "util/endpoint.h"

#include "util/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._" DIGITS
#define SEPARATORS ", \t\r\n"

size_t dfg_host_length(const char *address)
{
    const char *bracket = *address == '[' ? strchr(address, ']') : NULL;
    const char *colon = strchr(address, ':');

    if (bracket)
        return (size_t)(bracket + 1 - address);
    return colon && !strchr(colon + 1, ':') ? (size_t)(colon - address) : strlen(address);
}

int dfg_port_after_host(const char *rest)
{
    if (*rest != ':' || rest[1 + strspn(rest + 1, DIGITS)])
        return 0;

    long port = strtol(rest + 1, NULL, 10);
    return port <= 65535 ? (int)port : 0;
}

static bool skip_prefix(char **text, const char *prefix)
{
    if (strncasecmp(*text, prefix, strlen(prefix)) != 0)
        return false;
    *text += strlen(prefix);
    return true;
}

/* The parsers below return what is wrong, or NULL. */

static const char *parse_socket(struct dfg_endpoint *out, char *path)
{
    skip_prefix(&path, "//");
    if (!*path || strlen(path) >= sizeof(out->socket))
        return "a socket's path has 1 to 107 bytes";
    snprintf(out->socket, sizeof(out->socket), "%s", path);
    dfg_format(out->url, sizeof(out->url), "unix%s://%s", out->tls ? "s" : "", path);

    /* etcd names its sockets host:port, and its certificates name that host. */
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strspn(name, HOST_CHARACTERS);
    if (length > 0 && name[length] == ':')
        snprintf(out->host, sizeof(out->host), "%.*s", (int)length, name);
    else
        snprintf(out->host, sizeof(out->host), "localhost");
    return NULL;
}

static const char *parse_ipv6(struct dfg_endpoint *out, const char *text)
{
    struct in6_addr address;
    char canonical[INET6_ADDRSTRLEN];

    if (inet_pton(AF_INET6, text, &address) != 1)
        return "that is no IPv6 address";
    inet_ntop(AF_INET6, &address, canonical, sizeof(canonical));
    snprintf(out->host, sizeof(out->host), "[%s]", canonical);
    return NULL;
}

static const char *parse_name(struct dfg_endpoint *out, const char *text, size_t length)
{
    if (length >= sizeof(out->host) || strspn(text, HOST_CHARACTERS) != length)
        return "a host has up to 255 letters, digits, dots and hyphens";
    if (length == 0)
        snprintf(out->host, sizeof(out->host), "127.0.0.1");
    for (size_t i = 0; i < length; i++)
        out->host[i] = (char)tolower((unsigned char)text[i]);
    return NULL;
}

static const char *parse_authority(struct dfg_endpoint *out, char *text)
{
    size_t length = dfg_host_length(text);
    const char *wrong;

    if (!*text)
        return "it names no host";
    if (*text == '[' && text[length - 1] == ']') {
        text[length - 1] = '\0';
        wrong = parse_ipv6(out, text + 1);
    } else if (memchr(text, ':', length)) {
        bool may_be_port = strspn(strrchr(text, ':') + 1, DIGITS) >= 3;
        wrong = may_be_port ? "an IPv6 address needs brackets" : parse_ipv6(out, text);
    } else {
        wrong = parse_name(out, text, length);
    }
    if (wrong || !text[length])
        return wrong;
    out->port = dfg_port_after_host(text + length);
    return out->port ? NULL : "the port must be a number from 1 to 65535";
}

static const char *parse(struct dfg_endpoint *out, char *text)
{
    bool unix_tls = skip_prefix(&text, "unixs:");

    if (unix_tls || skip_prefix(&text, "unix:")) {
        out->tls = unix_tls;
        return parse_socket(out, text);
    }
    if (skip_prefix(&text, "https://"))
        out->tls = true;
    else if (skip_prefix(&text, "http://"))
        out->tls = false;
    else if (strstr(text, "://"))
        return "the scheme must be http, https, unix or unixs";
    text[strcspn(text, "/")] = '\0';

    const char *wrong = parse_authority(out, text);
    snprintf(out->url, sizeof(out->url), "http%s://%s:%d", out->tls ? "s" : "", out->host,
             out->port);
    return wrong;
}

static enum defrag_code parse_span(struct dfg_endpoint *out, const char *text, size_t length,
                                   bool tls, struct defrag_error *err)
{
    char copy[1024];

    *out = (struct dfg_endpoint){ .tls = tls, .port = 2379 };
    if (length >= sizeof(copy))
        return dfg_fail(err, DEFRAG_EINVAL, "an endpoint is longer than 1023 bytes");
    snprintf(copy, sizeof(copy), "%.*s", (int)length, text);

    const char *wrong = parse(out, dfg_trim(copy));
    if (!wrong && (out->socket[0] || !memchr(text, '@', length)))
        return DEFRAG_OK;
    /* A password with a comma or a space in it is cut in two, so look past this endpoint. */
    if (strchr(text, '@')) {
        dfg_fail(err, DEFRAG_EINVAL, "an endpoint may not hold a user or a password");
        return dfg_hint(err, "Give them with --user and --password-file.");
    }
    dfg_fail(err, DEFRAG_EINVAL, "bad endpoint \"%.*s\": %s", (int)length, text, wrong);
    return dfg_hint(err, "Write host:2379, https://host:2379, [::1]:2379 or unix:///path.");
}

enum defrag_code dfg_endpoint_parse(struct dfg_endpoint *out, const char *text, bool tls,
                                    struct defrag_error *err)
{
    return parse_span(out, text, strlen(text), tls, err);
}

static bool is_listed(const struct dfg_endpoint *list, size_t count, const char *url)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i].url, url) == 0)
            return true;
    return false;
}

enum defrag_code dfg_endpoint_parse_list(struct dfg_endpoint out[DFG_MAX_ENDPOINTS], size_t *count,
                                         const char *text, bool tls, struct defrag_error *err)
{
    *count = 0;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        struct dfg_endpoint endpoint;
        size_t length = strcspn(text, SEPARATORS);

        if (parse_span(&endpoint, text, length, tls, err) != DEFRAG_OK)
            return err->code;
        text += length;
        if (is_listed(out, *count, endpoint.url))
            continue;
        if (*count == DFG_MAX_ENDPOINTS)
            return dfg_fail(err, DEFRAG_EINVAL, "more than %d endpoints", DFG_MAX_ENDPOINTS);
        out[(*count)++] = endpoint;
    }
    if (*count == 0)
        return dfg_fail(err, DEFRAG_EINVAL, "the list of endpoints is empty");
    return DEFRAG_OK;
}

bool dfg_endpoint_is_loopback(const struct dfg_endpoint *endpoint)
{
    struct in_addr address;

    if (inet_pton(AF_INET, endpoint->host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == 127;
    return endpoint->socket[0] || strcmp(endpoint->host, "localhost") == 0 ||
           strcmp(endpoint->host, "[::1]") == 0 || dfg_starts_with(endpoint->host, "[::ffff:127.");
}
