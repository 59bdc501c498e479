/* Our own certificates and key, which are checked before we dial. */
#ifndef DFG_TLS_H
#define DFG_TLS_H

#include "defrag.h"

#include <openssl/asn1.h>

/* Owns its strings. Each may be NULL; the first three are PEM. */
struct dfg_tls {
    char *ca, *cert, *key;
    char *server_name;
    bool insecure;
};

/* Wipes the key. */
void dfg_tls_release(struct dfg_tls *tls);

/* Where each part came from, for messages: "--cacert ca.pem". */
struct dfg_tls_origins {
    const char *ca, *cert, *key;
};

/* Fails with DEFRAG_EINVAL on what is not PEM, an expired client certificate, and a key that is
 * missing, encrypted or not the certificate's. */
enum defrag_code dfg_tls_check(const struct dfg_tls *tls, const struct dfg_tls_origins *origins,
                               struct defrag_error *err);

#define dfg_tls_parse dfg_tls_check

int64_t dfg_tls_unix_seconds(const ASN1_TIME *when);

#endif
