/* Parses and checks our certificates and key with OpenSSL. */
#include "http/tls.h"

#include "util/error.h"
#include "util/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <time.h>

/* Each is NULL if it was not given. */
struct dfg_tls_objects {
    X509_STORE *authorities;
    X509 *certificate;
    STACK_OF(X509) * chain; /* Those after the certificate in its file. */
    EVP_PKEY *key;
};

static void release_objects(struct dfg_tls_objects *objects)
{
    X509_STORE_free(objects->authorities);
    X509_free(objects->certificate);
    sk_X509_pop_free(objects->chain, X509_free);
    EVP_PKEY_free(objects->key);
}

void dfg_tls_release(struct dfg_tls *tls)
{
    if (tls->parsed)
        release_objects(tls->parsed);
    free(tls->parsed);
    free(tls->ca);
    dfg_free_secret(tls->cert); /* One file may hold both. */
    dfg_free_secret(tls->key);
    free(tls->server_name);
    *tls = (struct dfg_tls){ 0 };
}

int64_t dfg_tls_unix_seconds(const ASN1_TIME *when)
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

static enum defrag_code read_authorities(X509_STORE **out, const char *pem, const char *origin,
                                         struct defrag_error *err)
{
    STACK_OF(X509) *certificates = NULL;
    enum defrag_code code = read_certificates(&certificates, pem, origin, err);
    /* As for Go and libcurl, an intermediate CA may be the one that is trusted. */
    bool stored =
        (*out = X509_STORE_new()) && X509_STORE_set_flags(*out, X509_V_FLAG_PARTIAL_CHAIN);

    for (int i = 0; stored && i < sk_X509_num(certificates); i++)
        stored = X509_STORE_add_cert(*out, sk_X509_value(certificates, i));
    sk_X509_pop_free(certificates, X509_free);
    return stored ? code : dfg_fail_memory(err);
}

static EVP_PKEY *read_key(bool *encrypted, const char *pem)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, refuse_passphrase, encrypted) : NULL;

    BIO_free(bio);
    return key;
}

static enum defrag_code read_identity(struct dfg_tls_objects *out, const struct dfg_tls *tls,
                                      const struct dfg_tls_origins *origins,
                                      struct defrag_error *err)
{
    bool encrypted = false;

    if (read_certificates(&out->chain, tls->cert, origins->cert, err) != DEFRAG_OK)
        return err->code;
    out->certificate = sk_X509_shift(out->chain);
    out->key = read_key(&encrypted, tls->key);

    const ASN1_TIME *expiry = X509_get0_notAfter(out->certificate);
    if (encrypted)
        return dfg_fail(err, DEFRAG_EINVAL, "%s is encrypted: decrypt it with `openssl pkey`",
                        origins->key);
    if (!out->key)
        return dfg_fail(err, DEFRAG_EINVAL, "%s holds no PEM private key", origins->key);
    if (X509_check_private_key(out->certificate, out->key) != 1)
        return dfg_fail(err, DEFRAG_EINVAL, "%s does not match the certificate in %s", origins->key,
                        origins->cert);
    if (X509_cmp_current_time(expiry) < 0)
        return dfg_fail(err, DEFRAG_EINVAL, "%s: the client certificate expired at %s; renew it",
                        origins->cert, dfg_date_words(dfg_tls_unix_seconds(expiry)).text);
    return DEFRAG_OK;
}

/* Release *out whatever the result. */
static enum defrag_code read_objects(struct dfg_tls_objects *out, const struct dfg_tls *tls,
                                     const struct dfg_tls_origins *origins,
                                     struct defrag_error *err)
{
    enum defrag_code code = DEFRAG_OK;

    if (tls->ca && read_authorities(&out->authorities, tls->ca, origins->ca, err) != DEFRAG_OK)
        code = err->code;
    else if (tls->cert && !tls->key)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its key", origins->cert);
    else if (tls->key && !tls->cert)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s comes without its certificate", origins->key);
    else if (tls->cert)
        code = read_identity(out, tls, origins, err);
    ERR_clear_error();
    return code;
}

enum defrag_code dfg_tls_check(const struct dfg_tls *tls, const struct dfg_tls_origins *origins,
                               struct defrag_error *err)
{
    struct dfg_tls_objects objects = { 0 };
    enum defrag_code code = read_objects(&objects, tls, origins, err);

    release_objects(&objects);
    return code;
}

enum defrag_code dfg_tls_parse(struct dfg_tls *tls, const struct dfg_tls_origins *origins,
                               struct defrag_error *err)
{
    tls->parsed = calloc(1, sizeof(*tls->parsed));
    return tls->parsed ? read_objects(tls->parsed, tls, origins, err) : dfg_fail_memory(err);
}

/* The authorities take the place of whatever store libcurl sets up. They also complete our own
 * chain, if its file has only the first certificate. */
const char *dfg_tls_install(void *ssl_context, const struct dfg_tls_objects *parsed)
{
    STACK_OF(X509) *chain = sk_X509_num(parsed->chain) > 0 ? parsed->chain : NULL;

    if (SSL_CTX_set1_verify_cert_store(ssl_context, parsed->authorities) &&
        SSL_CTX_set1_chain_cert_store(ssl_context, parsed->authorities) &&
        (!parsed->certificate ||
         SSL_CTX_use_cert_and_key(ssl_context, parsed->certificate, parsed->key, chain, 1) == 1))
        return NULL;

    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason ? reason : "no reason given";
}
