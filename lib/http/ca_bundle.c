/* Finding the file of the system's certificate authorities. */
#include "http/ca_bundle.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

/* The static file runs on any distribution, so its libcurl was built with no path. */
static const char *find_usual_bundle(void)
{
    static const char *const paths[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",                                 /* Alpine */
    };

    for (size_t i = 0; i < sizeof(paths) / sizeof(paths[0]); i++)
        if (access(paths[i], F_OK) == 0)
            return paths[i];
    return NULL;
}

const char *dfg_ca_bundle(void)
{
    const char *chosen = getenv("SSL_CERT_FILE");
    const char *built_in = curl_version_info(CURLVERSION_NOW)->cainfo;

    if (chosen && *chosen)
        return access(chosen, F_OK) == 0 ? chosen : NULL;
    return built_in ? built_in : find_usual_bundle();
}
