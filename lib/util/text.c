/* Text for people: formats it safely, writes errors, and converts base64. */
#include "util/text.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Formats text, and replaces the characters that could harm a terminal or a log. */

static bool is_harmless(unsigned long code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool no_character = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;

    return !control && !reorders && !no_character && code <= 0x10ffff;
}

static void make_harmless(char *text)
{
    char *out = text;

    for (size_t left = strlen(text); left > 0;) {
        unsigned long code = 0;
        int length = UTF8_getc((const unsigned char *)text, left > 4 ? 4 : (int)left, &code);
        size_t step = length > 0 ? (size_t)length : 1;

        if (length > 0 && is_harmless(code)) {
            memmove(out, text, step);
            out += step;
        } else {
            *out++ = '?';
        }
        text += step;
        left -= step;
    }
    *out = '\0';
}

void dfg_vformat(char *out, size_t size, const char *format, va_list args)
{
    vsnprintf(out, size, format, args);
    make_harmless(out);
}

void dfg_format(char *out, size_t size, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    dfg_vformat(out, size, format, args);
    va_end(args);
}

void dfg_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list args;

    va_start(args, format);
    dfg_vformat(out + used, size - used, format, args);
    va_end(args);
}

void dfg_append_shell_word(char *out, size_t size, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789-_=+/.,:%@";

    if (*word && !word[strspn(word, plain)]) {
        dfg_append(out, size, " %s", word);
        return;
    }
    dfg_append(out, size, " '");
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        dfg_append(out, size, "%.*s'\\''", (int)(quote - word), word);
    dfg_append(out, size, "%s'", word);
}

char *dfg_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

void dfg_free_secret(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

bool dfg_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct defrag_words dfg_date_words(int64_t unix_seconds)
{
    struct defrag_words words = { "" };
    time_t seconds = (time_t)unix_seconds;
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(words.text, sizeof(words.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return words;
}

/* Writes an error's message and hint. */

enum defrag_code dfg_fail(struct defrag_error *err, enum defrag_code code, const char *format, ...)
{
    char message[sizeof(err->message)]; /* An argument may be the old message. */
    va_list args;

    va_start(args, format);
    dfg_vformat(message, sizeof(message), format, args);
    va_end(args);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
    err->hint[0] = '\0';
    return code;
}

enum defrag_code dfg_hint(struct defrag_error *err, const char *format, ...)
{
    size_t used = strlen(err->hint);
    va_list args;

    if (used > 0 && used + 1 < sizeof(err->hint))
        err->hint[used++] = '\n';
    va_start(args, format);
    dfg_vformat(err->hint + used, sizeof(err->hint) - used, format, args);
    va_end(args);
    return err->code;
}

enum defrag_code dfg_fail_memory(struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_ENOMEM, "out of memory");
}

/* Encodes and decodes base64 through OpenSSL. */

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
