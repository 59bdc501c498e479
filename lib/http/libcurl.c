/* Initialises libcurl, and checks its version and features. */
#include "http/libcurl.h"

#include "util/error.h"
#include "util/text.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <string.h>

static struct defrag_error start_result;

const char *defrag_curl_version(void)
{
    return curl_version_info(CURLVERSION_NOW)->version;
}

/* A libcurl with several TLS libraries lists them all, with those not in use in parentheses. */
static bool uses_openssl(const char *libraries, unsigned major)
{
    char wanted[32];

    dfg_format(wanted, sizeof(wanted), "OpenSSL/%u.", major);

    const char *found = strstr(libraries, wanted);
    return found && (found == libraries || found[-1] == ' ');
}

enum defrag_code dfg_libcurl_check(const curl_version_info_data *loaded, unsigned openssl_major,
                                   struct defrag_error *err)
{
    const char *tls = loaded->ssl_version ? loaded->ssl_version : "no TLS library";

    if (loaded->version_num < DFG_MIN_LIBCURL)
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s is too old", loaded->version);
    else if (!uses_openssl(tls, openssl_major))
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s was built with %s", loaded->version, tls);
    else if (!(loaded->features & CURL_VERSION_HTTP2))
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s was built without HTTP/2", loaded->version);
    else
        return DEFRAG_OK;
    return dfg_hint(err, "Install libcurl 7.80 or later, built with OpenSSL %u and HTTP/2.",
                    openssl_major);
}

static void start_once(void)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (code != CURLE_OK)
        dfg_fail(&start_result, DEFRAG_EFAILED, "libcurl cannot start: %s",
                 curl_easy_strerror(code));
    else
        dfg_libcurl_check(curl_version_info(CURLVERSION_NOW),
                          (unsigned)(OpenSSL_version_num() >> 28), &start_result);
}

enum defrag_code dfg_libcurl_start(struct defrag_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_once);
    if (start_result.code != DEFRAG_OK)
        *err = start_result;
    return start_result.code;
}
