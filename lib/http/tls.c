/* Parses and checks our certificates and key with OpenSSL. */
#include "http/tls.h"

#include "util/error.h"
#include "util/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <time.h>

void dfg_tls_release(struct dfg_tls *tls)
{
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
                        origins->cert, dfg_date_words(dfg_tls_unix_seconds(expiry)).text);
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
