/* Splits a --defrag-rule into tokens. */
#include "options/expression_token.h"

#include "util/text.h"
#include "util/units.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Spelled out, because <ctype.h> follows the locale of the program that we are linked into. */
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define WORD DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* Longer spellings come first. */
static const struct {
    const char *spelling;
    enum dfg_operator op;
    int precedence;
} operators[] = {
    { "||", DFG_OP_OR, 1 },          { "&&", DFG_OP_AND, 2 },      { "==", DFG_OP_EQUAL, 6 },
    { "!=", DFG_OP_UNEQUAL, 6 },     { "<=", DFG_OP_AT_MOST, 7 },  { ">=", DFG_OP_AT_LEAST, 7 },
    { "<<", DFG_OP_SHIFT_LEFT, 8 },  { "**", DFG_OP_POWER, 10 },   { "|", DFG_OP_BIT_OR, 3 },
    { ">>", DFG_OP_SHIFT_RIGHT, 8 }, { "^", DFG_OP_BIT_XOR, 4 },   { "&", DFG_OP_BIT_AND, 5 },
    { "<", DFG_OP_LESS, 7 },         { ">", DFG_OP_GREATER, 7 },   { "+", DFG_OP_ADD, 9 },
    { "-", DFG_OP_SUBTRACT, 9 },     { "*", DFG_OP_MULTIPLY, 10 }, { "/", DFG_OP_DIVIDE, 10 },
    { "%", DFG_OP_REMAINDER, 10 },
};

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

/* Stops at a block comment that never ends. */
static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        const char *comment_end = dfg_starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;
        if (comment_end)
            text = comment_end + 2;
        else if (dfg_starts_with(text, "//"))
            text += strcspn(text, "\n");
        else
            return text;
    }
}

static int base_of_prefix(const char *text)
{
    if (text[0] != '0')
        return 0;
    if (is_one_of(text[1], "xX"))
        return 16;
    if (is_one_of(text[1], "oO"))
        return 8;
    return is_one_of(text[1], "bB") ? 2 : 0;
}

static size_t number_length(const char *text)
{
    const char *exponents = base_of_prefix(text) == 16 ? "pP" : "eE";
    size_t length = strspn(text, WORD ".");

    if (is_one_of(text[length - 1], exponents) && is_one_of(text[length], "+-"))
        length += 1 + strspn(text + length + 1, WORD ".");
    return length;
}

/* Copies a number without the underscores that stand before a digit. */
static bool drop_separators(char *out, size_t size, const char *text, size_t length)
{
    if (length >= size)
        return false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '_' || !is_one_of(text[i + 1], HEX_DIGITS))
            *out++ = text[i];
    }
    *out = '\0';
    return true;
}

static const char *read_integer(struct dfg_value *out, const char *digits, int base)
{
    char *end;

    errno = 0;
    uint64_t value = strtoull(digits, &end, base);
    if (end == digits || *end != '\0')
        return base == 8 ? "is not a number: a leading 0 means octal" : "is not a number";
    /* Hexadecimal may use the sign bit, for masks. */
    if (errno == ERANGE || (value > INT64_MAX && base != 16))
        return "does not fit in 64 bits";
    *out = dfg_value_integer((int64_t)value);
    return NULL;
}

static bool read_real(struct dfg_value *out, const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;

    if (!plain)
        return false;
    *out = dfg_value_real(strtod_l(text, &end, plain));
    freelocale(plain);
    return *end == '\0' && isfinite(out->real);
}

/* Returns what is wrong with the number, or NULL. */
static const char *read_number(struct dfg_value *out, const char *start, size_t length)
{
    char text[80] = "";
    int64_t bytes;

    if (!drop_separators(text, sizeof(text), start, length))
        return "is too long for a number";
    int base = base_of_prefix(text);
    if (base != 0 && text[2 + strspn(text + 2, HEX_DIGITS)] == '\0')
        return read_integer(out, text + 2, base);
    if (text[strspn(text, DIGITS)] == '\0')
        return read_integer(out, text, text[0] == '0' ? 8 : 10);
    if (read_real(out, text))
        return NULL;
    if (!dfg_parse_size(&bytes, text))
        return "is neither a number nor a size such as 200Mi";
    /* Not an integer, so that 200Mi / 1Gi is not zero. */
    *out = dfg_value_real((double)bytes);
    return NULL;
}

static bool read_operator(struct dfg_token *token)
{
    for (size_t i = 0; i < DFG_COUNT(operators); i++) {
        if (dfg_starts_with(token->start, operators[i].spelling)) {
            token->op = operators[i].op;
            token->precedence = operators[i].precedence;
            token->length = strlen(operators[i].spelling);
            return true;
        }
    }
    return false;
}

static void read_stray(struct dfg_token *token)
{
    char first = token->start[0];

    while ((token->start[token->length] & 0xc0) == 0x80)
        token->length++;
    if (is_one_of(first, "\"'`"))
        token->problem = "starts a string, and rules have none: take the quotes off";
    else if (is_one_of(first, "[]{}"))
        token->problem = "belongs to a list or an object, and rules have none: use ( ) and ||";
    else if (first == '=')
        token->problem = "is not an operator: write ==, >= or <=";
    else if (first == ',')
        token->problem = "has no place in a rule: write 0.8 or 1_000";
    else
        token->problem = first & 0x80 ? "is not ASCII: type it again" : "has no place in a rule";
}

struct dfg_token dfg_token_read(const char *text)
{
    text = skip_blanks(text);
    struct dfg_token token = { .kind = DFG_TOKEN_BAD, .start = text, .length = 1 };

    if (*text == '\0') {
        token.kind = DFG_TOKEN_END;
        token.length = 0;
    } else if (is_one_of(text[*text == '.' ? 1 : 0], DIGITS)) {
        token.length = number_length(text);
        token.problem = read_number(&token.number, text, token.length);
        token.kind = token.problem ? DFG_TOKEN_BAD : DFG_TOKEN_NUMBER;
    } else if (is_one_of(*text, WORD)) {
        token.kind = DFG_TOKEN_NAME;
        token.length = strspn(text, WORD);
    } else if (dfg_starts_with(text, "/*")) {
        token.length = 2;
        token.problem = "starts a comment that never ends";
    } else if (read_operator(&token)) {
        token.kind = DFG_TOKEN_OPERATOR;
    } else if (is_one_of(*text, "()?:!~")) {
        token.kind = DFG_TOKEN_MARK;
    } else {
        read_stray(&token);
    }
    return token;
}
