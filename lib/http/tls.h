/* Our side of TLS, and what a handshake showed. */
#ifndef DFG_HTTP_TLS_H
#define DFG_HTTP_TLS_H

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

/* Returns SSL_CERT_FILE, else the file that libcurl was built to use, else the one that this
 * distribution has. As in Go, a missing SSL_CERT_FILE holds no authorities. NULL means no file. */
const char *dfg_ca_bundle(void);

struct dfg_certificate {
    bool seen;
    bool asked_for_ours;
    int verdict; /* OpenSSL's X509_V_* */
    char names[256], issuer[128];
    int64_t not_before, not_after;
};

/* Makes the handshakes of an SSL_CTX describe the server's certificate in *out. */
void dfg_handshake_watch(void *ssl_context, struct dfg_certificate *out);

/* Says why the certificate was refused for this name. Returns the remedy. */
const char *dfg_handshake_explain(char *out, size_t size, const struct dfg_certificate *certificate,
                                  const char *name);

#endif
