/* Reads HTTPS_PROXY and NO_PROXY by Go's rules. */
#include "http/proxy.h"

#include "util/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"

/* Takes IPv6 with or without brackets. Returns the number of bits, or 0 for no address. */
static long read_address(unsigned char out[16], const char *text)
{
    char bare[INET6_ADDRSTRLEN];

    text += *text == '[';
    dfg_format(bare, sizeof(bare), "%.*s", (int)strcspn(text, "]/"), text);
    return inet_pton(AF_INET, bare, out) == 1 ? 32 : inet_pton(AF_INET6, bare, out) == 1 ? 128 : 0;
}

static bool is_in_network(const char *host, const char *network)
{
    unsigned char ours[16];
    unsigned char theirs[16];
    const char *slash = strchr(network, '/');
    long width = read_address(ours, host);
    char *end = "";
    long bits = slash ? strtol(slash + 1, &end, 10) : width;

    if (!width || read_address(theirs, network) != width || *end || bits < 0 || bits > width ||
        (slash && !slash[1]))
        return false;
    for (long bit = 0; bit < bits; bit++)
        if ((ours[bit / 8] ^ theirs[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* "example.org" also covers its subdomains. ".example.org" and "*.example.org" cover only those. */
static bool is_in_domain(const char *host, const char *domain)
{
    domain += dfg_starts_with(domain, "*.");
    if (!*domain || strlen(domain) > strlen(host))
        return false;

    const char *tail = host + strlen(host) - strlen(domain);
    return strcasecmp(tail, domain) == 0 && (tail == host || *domain == '.' || tail[-1] == '.');
}

static bool entry_matches(char *entry, const struct dfg_endpoint *endpoint)
{
    char *rest = entry + dfg_host_length(entry);
    unsigned char address[16];

    if (*rest == ':') {
        if (dfg_port_after_host(rest) != endpoint->port)
            return false;
        *rest = '\0';
    }
    if (strcmp(entry, "*") == 0)
        return true;
    return read_address(address, endpoint->host) ? is_in_network(endpoint->host, entry)
                                                 : is_in_domain(endpoint->host, entry);
}

bool dfg_proxy_exempts(const char *list, const struct dfg_endpoint *endpoint)
{
    while (*(list += strspn(list, SEPARATORS))) {
        char entry[DFG_URL_SIZE];
        size_t length = strcspn(list, SEPARATORS);

        dfg_format(entry, sizeof(entry), "%.*s", (int)length, list);
        if (entry_matches(entry, endpoint))
            return true;
        list += length;
    }
    return false;
}

static const char *variable(const char *upper, const char *lower)
{
    const char *value = getenv(upper);

    if (!value || !*value)
        value = getenv(lower);
    return value ? value : "";
}

const char *dfg_proxy_for(const struct dfg_server *server)
{
    if (server->proxy)
        return server->proxy;
    if (dfg_endpoint_is_loopback(&server->endpoint) ||
        dfg_proxy_exempts(variable("NO_PROXY", "no_proxy"), &server->endpoint))
        return "";
    return variable("HTTPS_PROXY", "https_proxy");
}

/* Go leaves names to a socks5 proxy, and gives an http proxy port 80 where libcurl takes 1080. */
static const struct scheme {
    const char *written, *for_libcurl, *port;
} schemes[] = {
    { "http://", "http", "80" },        { "https://", "https", "443" },
    { "socks4://", "socks4", "1080" },  { "socks4a://", "socks4a", "1080" },
    { "socks5://", "socks5h", "1080" }, { "socks5h://", "socks5h", "1080" },
};

static const struct scheme *find_scheme(const char *setting)
{
    for (size_t i = 0; i < DFG_COUNT(schemes); i++)
        if (strncasecmp(setting, schemes[i].written, strlen(schemes[i].written)) == 0)
            return &schemes[i];
    return strstr(setting, "://") ? NULL : &schemes[0];
}

static bool read_host_and_port(struct dfg_address *out, CURLU *url, const char *default_port)
{
    char *host = NULL;
    char *port = NULL;

    if (curl_url_get(url, CURLUPART_HOST, &host, 0) != CURLUE_OK)
        return false;
    curl_url_get(url, CURLUPART_PORT, &port, 0);
    dfg_format(out->host, sizeof(out->host), "%s", host);
    out->port = (int)strtol(port ? port : default_port, NULL, 10);

    bool ok = port || curl_url_set(url, CURLUPART_PORT, default_port, 0) == CURLUE_OK;
    curl_free(host);
    curl_free(port);
    return ok;
}

char *dfg_proxy_url(struct dfg_address *address, const char *setting)
{
    const struct scheme *scheme = find_scheme(setting);
    const char *separator = strstr(setting, "://");
    char *respelt = NULL;
    char *whole = NULL;

    if (!scheme ||
        asprintf(&respelt, "%s://%s", scheme->for_libcurl, separator ? separator + 3 : setting) < 0)
        return NULL;

    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, respelt, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
        read_host_and_port(address, url, scheme->port))
        curl_url_get(url, CURLUPART_URL, &whole, 0);

    char *copy = whole ? strdup(whole) : NULL;
    curl_free(whole);
    curl_url_cleanup(url);
    dfg_free_secret(respelt);
    return copy;
}
