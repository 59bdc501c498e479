/* Records the certificate that a server presents, and explains why it was rejected. */
#include "http/handshake.h"

#include "http/tls.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

static void append_name(struct dfg_certificate *out, const GENERAL_NAME *name)
{
    int type = 0;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);
    const char *comma = out->names[0] ? ", " : "";
    char address[INET6_ADDRSTRLEN];

    if (type != GEN_DNS && type != GEN_IPADD)
        return;

    const unsigned char *bytes = ASN1_STRING_get0_data(value);
    int length = ASN1_STRING_length(value);
    if (type == GEN_DNS)
        dfg_append(out->names, sizeof(out->names), "%s%.*s", comma, length, (const char *)bytes);
    else if (length == 4 || length == 16)
        dfg_append(out->names, sizeof(out->names), "%s%s", comma,
                   inet_ntop(length == 4 ? AF_INET : AF_INET6, bytes, address, sizeof(address)));
}

static void describe(struct dfg_certificate *out, X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
        append_name(out, sk_GENERAL_NAME_value(names, i));
    GENERAL_NAMES_free(names);
    X509_NAME_oneline(X509_get_issuer_name(certificate), out->issuer, sizeof(out->issuer));
    out->not_before = dfg_tls_unix_seconds(X509_get0_notBefore(certificate));
    out->not_after = dfg_tls_unix_seconds(X509_get0_notAfter(certificate));
}

/* Verifies as OpenSSL would, and records the certificate for error messages. */
static int verify_and_describe(X509_STORE_CTX *store, void *context)
{
    struct dfg_certificate *out = context;
    int verified = X509_verify_cert(store);
    X509 *at_fault = X509_STORE_CTX_get_current_cert(store);

    *out = (struct dfg_certificate){ .seen = true, .verdict = X509_STORE_CTX_get_error(store) };
    describe(out, verified <= 0 && at_fault ? at_fault : X509_STORE_CTX_get0_cert(store));
    return verified;
}

static int note_request(SSL *connection, void *context)
{
    (void)connection;
    ((struct dfg_certificate *)context)->asked_for_ours = true;
    return 1;
}

void dfg_handshake_watch(void *ssl_context, struct dfg_certificate *out)
{
    SSL_CTX_set_cert_verify_callback(ssl_context, verify_and_describe, out);
    SSL_CTX_set_cert_cb(ssl_context, note_request, out);
}

const char *dfg_handshake_explain(char *out, size_t size, const struct dfg_certificate *certificate,
                                  const char *name)
{
    switch (certificate->verdict) {
    case X509_V_OK:
        dfg_format(out, size, "its certificate is not for the name %s, but for: %s", name,
                   certificate->names[0] ? certificate->names : "no name");
        return "Connect by one of those names, or give one with --tls-server-name.";
    case X509_V_ERR_CERT_HAS_EXPIRED:
        dfg_format(out, size, "its certificate expired at %s",
                   dfg_date_words(certificate->not_after).text);
        return "Renew the server's certificate, or check this machine's clock.";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        dfg_format(out, size, "its certificate is not valid before %s",
                   dfg_date_words(certificate->not_before).text);
        return "Check this machine's clock.";
    default:
        dfg_format(out, size, "its certificate is from an unknown CA or not valid (%s; issuer %s)",
                   X509_verify_cert_error_string(certificate->verdict), certificate->issuer);
        return "Give the CA that signed the server's certificate with --cacert.";
    }
}
