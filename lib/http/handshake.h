/* What a TLS handshake showed, to explain why it failed. */
#ifndef DFG_HANDSHAKE_H
#define DFG_HANDSHAKE_H

#include "defrag.h"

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
