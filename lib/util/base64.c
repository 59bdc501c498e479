/* Encodes and decodes base64 through OpenSSL. */
#include "util/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LENGTH (INT_MAX / 2) /* OpenSSL counts in int. */

char *dfg_base64_encode(const void *bytes, size_t size)
{
    unsigned char *text = size <= MAX_LENGTH ? malloc((size + 2) / 3 * 4 + 1) : NULL;

    if (text)
        EVP_EncodeBlock(text, bytes, (int)size);
    return (char *)text;
}

/* Returns the number of bytes, or -1. */
static int decode_into(unsigned char *bytes, const char *text, int length)
{
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int body = 0, tail = 0;

    if (!decoder)
        return -1;
    EVP_DecodeInit(decoder);

    bool ok = EVP_DecodeUpdate(decoder, bytes, &body, (const unsigned char *)text, length) >= 0 &&
              EVP_DecodeFinal(decoder, bytes + body, &tail) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    return ok ? body + tail : -1;
}

char *dfg_base64_decode(size_t *size, const char *text)
{
    size_t length = strlen(text);
    /* OpenSSL takes a hyphen for the end of the text, so unencoded PEM would pass as empty. */
    unsigned char *bytes = length <= MAX_LENGTH && !strchr(text, '-') ? malloc(length + 1) : NULL;
    int count = bytes ? decode_into(bytes, text, (int)length) : -1;

    if (count < 0) {
        free(bytes);
        return NULL;
    }
    bytes[count] = '\0';
    if (size)
        *size = (size_t)count;
    return (char *)bytes;
}
