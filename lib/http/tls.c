/* TLS: checks our certificates, finds the system's CAs, and explains why a server's was refused. */
#include "http/tls.h"

#include "util/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Parses and checks our certificates and key with OpenSSL. */

void dfg_tls_release(struct dfg_tls *tls)
{
    free(tls->ca);
    dfg_free_secret(tls->cert); /* One file may hold both. */
    dfg_free_secret(tls->key);
    free(tls->server_name);
    *tls = (struct dfg_tls){ 0 };
}

static int64_t tls_unix_seconds(const ASN1_TIME *when)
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

/* Release *out whatever the result. */
static enum defrag_code read_certificates(STACK_OF(X509) * *out, const char *pem,
                                          const char *origin, struct defrag_error *err)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    bool encrypted = false;
    X509 *next = NULL;

    *out = sk_X509_new_null();
    while (bio && *out &&
           (next = PEM_read_bio_X509_AUX(bio, NULL, refuse_passphrase, &encrypted)) &&
           sk_X509_push(*out, next) > 0)
        continue;
    X509_free(next);
    BIO_free(bio);
    if (!bio || !*out || next)
        return dfg_fail_memory(err);
    if (encrypted || sk_X509_num(*out) == 0)
        return dfg_fail(err, DEFRAG_EINVAL, "%s holds no PEM certificate, or an encrypted one",
                        origin);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return dfg_fail(err, DEFRAG_EINVAL, "%s is damaged after its certificate number %d", origin,
                        sk_X509_num(*out));
    return DEFRAG_OK;
}

static EVP_PKEY *read_key(bool *encrypted, const char *pem)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, refuse_passphrase, encrypted) : NULL;

    BIO_free(bio);
    return key;
}

static enum defrag_code check_identity(X509 *certificate, const char *pem,
                                       const struct dfg_tls_origins *origins,
                                       struct defrag_error *err)
{
    const ASN1_TIME *expiry = X509_get0_notAfter(certificate);
    bool encrypted = false;
    EVP_PKEY *key = read_key(&encrypted, pem);
    bool found = key != NULL;
    bool matches = key && X509_check_private_key(certificate, key) == 1;

    EVP_PKEY_free(key);
    if (encrypted)
        return dfg_fail(err, DEFRAG_EINVAL, "%s is encrypted: decrypt it with `openssl pkey`",
                        origins->key);
    if (!found)
        return dfg_fail(err, DEFRAG_EINVAL, "%s holds no PEM private key", origins->key);
    if (!matches)
        return dfg_fail(err, DEFRAG_EINVAL, "%s does not match the certificate in %s", origins->key,
                        origins->cert);
    if (X509_cmp_current_time(expiry) < 0)
        return dfg_fail(err, DEFRAG_EINVAL, "%s: the client certificate expired at %s; renew it",
                        origins->cert, dfg_date_words(tls_unix_seconds(expiry)).text);
    return DEFRAG_OK;
}

enum defrag_code dfg_tls_check(const struct dfg_tls *tls, const struct dfg_tls_origins *origins,
                               struct defrag_error *err)
{
    STACK_OF(X509) *authorities = NULL;
    STACK_OF(X509) *chain = NULL;
    enum defrag_code code = DEFRAG_OK;

    if (tls->ca && read_certificates(&authorities, tls->ca, origins->ca, err) != DEFRAG_OK)
        code = err->code;
    else if (tls->cert && !tls->key)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its key", origins->cert);
    else if (tls->key && !tls->cert)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its certificate", origins->key);
    else if (tls->cert &&
             (code = read_certificates(&chain, tls->cert, origins->cert, err)) == DEFRAG_OK)
        code = check_identity(sk_X509_value(chain, 0), tls->key, origins, err);
    sk_X509_pop_free(authorities, X509_free);
    sk_X509_pop_free(chain, X509_free);
    ERR_clear_error();
    return code;
}

/* Finding the file of the system's certificate authorities. */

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

/* Records the certificate that a server presents, and explains why it was rejected. */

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
    out->not_before = tls_unix_seconds(X509_get0_notBefore(certificate));
    out->not_after = tls_unix_seconds(X509_get0_notAfter(certificate));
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
