/* What we need of libcurl, checked when we are built and again against the one that is loaded. */
#ifndef DFG_LIBCURL_H
#define DFG_LIBCURL_H

#include "defrag.h"

#include <curl/curl.h>

/* For CURLOPT_PREREQFUNCTION, which tells a request that was sent from one that was not. */
#define DFG_MIN_LIBCURL 0x075000

#if LIBCURL_VERSION_NUM < DFG_MIN_LIBCURL
#error "libdefrag needs libcurl 7.80 or later, built with OpenSSL and HTTP/2"
#endif

/* Initialises libcurl on first use. Fails with DEFRAG_EFAILED if it is not one that we can use. */
enum defrag_code dfg_libcurl_start(struct defrag_error *err);

/* The check itself. We handle libcurl's SSL_CTX, so both must use one major version of OpenSSL. */
enum defrag_code dfg_libcurl_check(const curl_version_info_data *loaded, unsigned openssl_major,
                                   struct defrag_error *err);

#endif
