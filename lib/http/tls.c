/* Checks our certificates and keys with OpenSSL, and explains a server's rejected certificate. */
#include "http/tls.h"

#include "util/error.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void dfg_tls_release(struct dfg_tls *tls)
{
    free(tls->ca);
    dfg_free_secret(tls->cert); /* One file may hold both. */
    dfg_free_secret(tls->key);
    free(tls->server_name);
    *tls = (struct dfg_tls){ 0 };
}

static int64_t unix_seconds(const ASN1_TIME *when)
{
    struct tm parts;

    return ASN1_TIME_to_tm(when, &parts) ? (int64_t)timegm(&parts) : 0;
}

/* Keeps OpenSSL from prompting, and from trying an empty passphrase. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL fixes the signature. */
static int refuse_passphrase(char *buffer, int size, int writing, void *asked)
{
    (void)buffer, (void)size, (void)writing;
    *(bool *)asked = true;
    return -1;
}

/* Returns the first certificate, or NULL if there is none or any of them is encrypted. */
static X509 *read_certificate(const char *pem)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    bool encrypted = false;
    X509 *first = bio ? PEM_read_bio_X509(bio, NULL, refuse_passphrase, &encrypted) : NULL;

    for (X509 *next; first && (next = PEM_read_bio_X509(bio, NULL, refuse_passphrase, &encrypted));)
        X509_free(next);
    BIO_free(bio);
    if (!encrypted)
        return first;
    X509_free(first);
    return NULL;
}

static EVP_PKEY *read_key(bool *encrypted, const char *pem)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, refuse_passphrase, encrypted) : NULL;

    BIO_free(bio);
    return key;
}

static enum defrag_code check_identity(const struct dfg_tls *tls,
                                       const struct dfg_tls_origins *origins,
                                       struct defrag_error *err)
{
    X509 *certificate = read_certificate(tls->cert);
    bool encrypted = false;
    EVP_PKEY *key = read_key(&encrypted, tls->key);
    enum defrag_code code = DEFRAG_EINVAL;

    if (!certificate)
        dfg_fail(err, code, "%s holds no PEM certificate, or an encrypted one", origins->cert);
    else if (encrypted)
        dfg_fail(err, code, "%s is encrypted: decrypt it with `openssl pkey`", origins->key);
    else if (!key)
        dfg_fail(err, code, "%s holds no PEM private key", origins->key);
    else if (X509_check_private_key(certificate, key) != 1)
        dfg_fail(err, code, "%s does not match the certificate in %s", origins->key, origins->cert);
    else if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0)
        dfg_fail(err, code, "%s: the client certificate expired at %s; renew it", origins->cert,
                 dfg_date_words(unix_seconds(X509_get0_notAfter(certificate))).text);
    else
        code = DEFRAG_OK;
    X509_free(certificate);
    EVP_PKEY_free(key);
    return code;
}

enum defrag_code dfg_tls_check(const struct dfg_tls *tls, const struct dfg_tls_origins *origins,
                               struct defrag_error *err)
{
    X509 *authority = tls->ca ? read_certificate(tls->ca) : NULL;
    enum defrag_code code = DEFRAG_OK;

    if (tls->ca && !authority)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s holds no PEM certificate, or an encrypted one",
                        origins->ca);
    else if (tls->cert && !tls->key)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its key", origins->cert);
    else if (tls->key && !tls->cert)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its certificate", origins->key);
    else if (tls->cert)
        code = check_identity(tls, origins, err);
    X509_free(authority);
    ERR_clear_error();
    return code;
}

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
    out->not_before = unix_seconds(X509_get0_notBefore(certificate));
    out->not_after = unix_seconds(X509_get0_notAfter(certificate));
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

void dfg_tls_watch(void *ssl_context, struct dfg_certificate *out)
{
    SSL_CTX_set_cert_verify_callback(ssl_context, verify_and_describe, out);
    SSL_CTX_set_cert_cb(ssl_context, note_request, out);
}

const char *dfg_tls_explain(char *out, size_t size, const struct dfg_certificate *certificate,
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
