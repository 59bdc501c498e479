/* Certificates and keys: checking ours before we dial, and describing the server's. */
#ifndef DFG_TLS_H
#define DFG_TLS_H

#include "defrag.h"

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

struct dfg_certificate {
    bool seen;
    bool asked_for_ours;
    int verdict; /* OpenSSL's X509_V_* */
    char names[256], issuer[128];
    int64_t not_before, not_after;
};

/* Makes the handshakes of an SSL_CTX describe the server's certificate in *out. */
void dfg_tls_watch(void *ssl_context, struct dfg_certificate *out);

/* Says why the certificate was refused for this name. Returns the remedy. */
const char *dfg_tls_explain(char *out, size_t size, const struct dfg_certificate *certificate,
                            const char *name);

#endif
