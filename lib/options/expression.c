/* The language of --defrag-rule: its values, its tokens, and a parser that evaluates as it goes. */
#include "options/expression.h"

#include "util/text.h"
#include "util/units.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The arithmetic of a --defrag-rule. It is Go's, so that a rule written for ahrtr/etcd-defrag picks
 * the same members: integers wrap and truncate, and anything with a real number is real. */

struct dfg_value {
    enum { DFG_VALUE_TRUTH, DFG_VALUE_INTEGER, DFG_VALUE_REAL } type;
    bool truth;
    int64_t integer;
    double real; /* Set for an integer too. */
};

enum dfg_operator {
    DFG_OP_OR,
    DFG_OP_AND,
    DFG_OP_EQUAL,
    DFG_OP_UNEQUAL,
    DFG_OP_LESS,
    DFG_OP_AT_MOST,
    DFG_OP_GREATER,
    DFG_OP_AT_LEAST,
    DFG_OP_BIT_OR,
    DFG_OP_BIT_XOR,
    DFG_OP_BIT_AND,
    DFG_OP_SHIFT_LEFT,
    DFG_OP_SHIFT_RIGHT,
    DFG_OP_ADD,
    DFG_OP_SUBTRACT,
    DFG_OP_MULTIPLY,
    DFG_OP_DIVIDE,
    DFG_OP_REMAINDER,
    DFG_OP_POWER,
};

enum dfg_token_kind {
    DFG_TOKEN_END,
    DFG_TOKEN_NUMBER,
    DFG_TOKEN_NAME,
    DFG_TOKEN_OPERATOR,
    DFG_TOKEN_MARK, /* One of ( ) ? : ! ~ */
    DFG_TOKEN_BAD,
};

struct dfg_token {
    enum dfg_token_kind kind;
    const char *start;
    size_t length;
    struct dfg_value number;
    enum dfg_operator op;
    int precedence;      /* Of an operator: 1 for the loosest. */
    const char *problem; /* Why a token is bad. */
};

/* Applies a --defrag-rule's operators to values. */

static struct dfg_value value_truth(bool truth)
{
    return (struct dfg_value){ .type = DFG_VALUE_TRUTH, .truth = truth };
}

static struct dfg_value value_integer(int64_t integer)
{
    return (struct dfg_value){ DFG_VALUE_INTEGER, .integer = integer, .real = (double)integer };
}

static struct dfg_value value_real(double real)
{
    return (struct dfg_value){ .type = DFG_VALUE_REAL, .real = real };
}

static bool both_integers(struct dfg_value a, struct dfg_value b)
{
    return a.type == DFG_VALUE_INTEGER && b.type == DFG_VALUE_INTEGER;
}

/* Turns a whole number into an integer, and leaves any other value alone. */
static bool make_integer(struct dfg_value *value)
{
    if (value->type == DFG_VALUE_REAL && value->real == trunc(value->real) &&
        value->real >= -0x1p63 && value->real < 0x1p63)
        *value = value_integer((int64_t)value->real);
    return value->type == DFG_VALUE_INTEGER;
}

static bool equal(struct dfg_value a, struct dfg_value b)
{
    if (a.type == DFG_VALUE_TRUTH || b.type == DFG_VALUE_TRUTH)
        return a.type == b.type && a.truth == b.truth;
    return both_integers(a, b) ? a.integer == b.integer : a.real == b.real;
}

static bool less(struct dfg_value a, struct dfg_value b)
{
    return both_integers(a, b) ? a.integer < b.integer : a.real < b.real;
}

static bool compare(struct dfg_value a, enum dfg_operator op, struct dfg_value b)
{
    if ((op == DFG_OP_AT_MOST || op == DFG_OP_AT_LEAST) && equal(a, b))
        return true;
    return op == DFG_OP_LESS || op == DFG_OP_AT_MOST ? less(a, b) : less(b, a);
}

/* A negative count shifts the other way, and a large one shifts every bit out. */
static int64_t shift(int64_t bits, int64_t count, bool leftwards)
{
    uint64_t distance = count < 0 ? -(uint64_t)count : (uint64_t)count;

    if (leftwards == (count >= 0))
        return distance > 63 ? 0 : (int64_t)((uint64_t)bits << distance);
    return bits >> (distance > 63 ? 63 : distance);
}

static int64_t on_integers(int64_t a, enum dfg_operator op, int64_t b)
{
    switch (op) {
    case DFG_OP_BIT_OR:
        return a | b;
    case DFG_OP_BIT_XOR:
        return a ^ b;
    case DFG_OP_BIT_AND:
        return a & b;
    case DFG_OP_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case DFG_OP_SUBTRACT:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case DFG_OP_MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case DFG_OP_DIVIDE: /* INT64_MIN / -1 would trap. */
        return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
    case DFG_OP_REMAINDER:
        return b == -1 ? 0 : a % b;
    default:
        return shift(a, b, op == DFG_OP_SHIFT_LEFT);
    }
}

static double on_reals(double a, enum dfg_operator op, double b)
{
    switch (op) {
    case DFG_OP_ADD:
        return a + b;
    case DFG_OP_SUBTRACT:
        return a - b;
    case DFG_OP_MULTIPLY:
        return a * b;
    case DFG_OP_DIVIDE:
        return a / b;
    case DFG_OP_REMAINDER:
        return fmod(a, b);
    default:
        return pow(a, b);
    }
}

static const char *calculate(struct dfg_value *value, enum dfg_operator op, struct dfg_value right)
{
    bool on_bits = op >= DFG_OP_BIT_OR && op <= DFG_OP_SHIFT_RIGHT;

    if (on_bits && !(make_integer(value) && make_integer(&right)))
        return "needs whole numbers on both sides";
    bool whole = both_integers(*value, right);
    if ((op == DFG_OP_DIVIDE || (op == DFG_OP_REMAINDER && whole)) && right.real == 0)
        return "divides by zero";
    if (whole && op != DFG_OP_POWER) {
        *value = value_integer(on_integers(value->integer, op, right.integer));
        return NULL;
    }
    *value = value_real(on_reals(value->real, op, right.real));
    if (whole)
        make_integer(value);
    return NULL;
}

static const char *value_binary(struct dfg_value *value, enum dfg_operator op,
                                struct dfg_value right)
{
    int truths = (value->type == DFG_VALUE_TRUTH) + (right.type == DFG_VALUE_TRUTH);

    if (op == DFG_OP_OR || op == DFG_OP_AND) {
        if (truths != 2)
            return "needs a condition on both sides, not a number";
        value->truth = op == DFG_OP_OR ? value->truth || right.truth : value->truth && right.truth;
    } else if (op == DFG_OP_EQUAL || op == DFG_OP_UNEQUAL) {
        *value = value_truth(equal(*value, right) == (op == DFG_OP_EQUAL));
    } else if (truths != 0) {
        return "needs a number on both sides: join conditions with && or ||";
    } else if (op >= DFG_OP_LESS && op <= DFG_OP_AT_LEAST) {
        *value = value_truth(compare(*value, op, right));
    } else {
        return calculate(value, op, right);
    }
    return NULL;
}

/* Both replace *value with the result and return NULL, or say what the operator cannot do. */
static const char *value_unary(struct dfg_value *value, char sign)
{
    if (sign == '!') {
        if (value->type != DFG_VALUE_TRUTH)
            return "needs a condition: put it in parentheses";
        value->truth = !value->truth;
    } else if (sign == '~') {
        if (!make_integer(value))
            return "needs a whole number";
        *value = value_integer(~value->integer);
    } else {
        if (value->type == DFG_VALUE_TRUTH)
            return "needs a number";
        return calculate(value, DFG_OP_MULTIPLY, value_integer(-1));
    }
    return NULL;
}

/* Splits a --defrag-rule into tokens. */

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
    *out = value_integer((int64_t)value);
    return NULL;
}

static bool read_real(struct dfg_value *out, const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;

    if (!plain)
        return false;
    *out = value_real(strtod_l(text, &end, plain));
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
    *out = value_real((double)bytes);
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

/* Returns the first token of text, past white space and comments. */
static struct dfg_token token_read(const char *text)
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

/* Parses and evaluates a --defrag-rule in one pass. Both sides of &&, || and ?: are always
 * evaluated, so one evaluation with sample sizes checks the whole rule. */

#define MAX_LENGTH 4096
#define MAX_DEPTH 64
#define EXCERPT_SIDE 40

struct parser {
    const char *text;
    struct dfg_token token; /* The next one. */
    const struct dfg_expression_input *input;
    int depth;
    struct dfg_expression_facts facts;
    struct defrag_error *err;
};

/* A value, and what the warnings need to know of how it was written. */
struct operand {
    struct dfg_value value;
    bool variable;    /* It depends on a size. */
    bool quota_usage; /* It is dbQuotaUsage itself. */
};

struct place {
    char text[48]; /* "column 7", or "line 2, column 7". */
    const char *line;
};

static int count_characters(const char *from, const char *to)
{
    int count = 0;

    for (; from < to; from++)
        count += (*from & 0xc0) != 0x80;
    return count;
}

static struct place locate(const char *text, const char *at)
{
    struct place place = { .line = text };
    int line = 1;

    for (const char *c = text; c < at; c++) {
        if (*c == '\n') {
            place.line = c + 1;
            line++;
        }
    }
    if (line > 1)
        dfg_format(place.text, sizeof(place.text), "line %d, ", line);
    dfg_append(place.text, sizeof(place.text), "column %d", count_characters(place.line, at) + 1);
    return place;
}

/* Says "TOKEN problem", and points at the token in an excerpt. Returns false. */
static bool fail(struct parser *p, const struct dfg_token *token, const char *problem)
{
    const char *at = token->start;
    struct place place = locate(p->text, at);
    const char *from = at - place.line > EXCERPT_SIDE ? at - EXCERPT_SIDE : place.line;
    size_t rest = strcspn(at, "\r\n");

    if (token->kind == DFG_TOKEN_END)
        dfg_fail(p->err, DEFRAG_EINVAL, "%s: the end of the rule %s", place.text, problem);
    else
        dfg_fail(p->err, DEFRAG_EINVAL, "%s: '%.*s' %s", place.text,
                 token->length < EXCERPT_SIDE ? (int)token->length : EXCERPT_SIDE, at,
                 token->kind == DFG_TOKEN_BAD ? token->problem : problem);
    dfg_hint(p->err, "  %.*s", (int)(at - from) + (rest < EXCERPT_SIDE ? (int)rest : EXCERPT_SIDE),
             from);
    dfg_hint(p->err, "  %*s^", count_characters(from, at), "");
    return false;
}

static void warn(struct parser *p, const struct dfg_token *token, const char *text)
{
    if (p->facts.warning[0] == '\0')
        dfg_format(p->facts.warning, sizeof(p->facts.warning), "--defrag-rule, %s: %s",
                   locate(p->text, token->start).text, text);
}

static struct dfg_token take(struct parser *p)
{
    struct dfg_token taken = p->token;

    p->token = token_read(taken.start + taken.length);
    return taken;
}

static bool spells(const struct dfg_token *token, const char *word)
{
    return token->length == strlen(word) && dfg_starts_with(token->start, word);
}

static bool expect(struct parser *p, const char *mark, const char *otherwise)
{
    if (!spells(&p->token, mark))
        return fail(p, &p->token, otherwise);
    take(p);
    return true;
}

static bool read_name(struct operand *out, struct parser *p, const struct dfg_token *name)
{
    double size = (double)p->input->db_size, in_use = (double)p->input->in_use;
    double quota = (double)p->input->quota;
    const struct {
        const char *name;
        double value;
        bool needs_quota, needs_in_use;
    } variables[] = {
        { "dbSize", size, false, false },
        { "dbSizeInUse", in_use, false, true },
        { "dbSizeFree", size - in_use, false, true },
        { "dbQuota", quota, true, false },
        { "dbQuotaUsage", quota > 0 ? size / quota : 0, true, false },
    };

    if (spells(name, "true") || spells(name, "false")) {
        *out = (struct operand){ .value = value_truth(spells(name, "true")) };
        return true;
    }
    for (size_t i = 0; i < DFG_COUNT(variables); i++) {
        if (spells(name, variables[i].name)) {
            *out = (struct operand){ value_real(variables[i].value), .variable = true,
                                     .quota_usage = spells(name, "dbQuotaUsage") };
            p->facts.needs_quota |= variables[i].needs_quota;
            p->facts.needs_in_use |= variables[i].needs_in_use;
            return true;
        }
    }
    return fail(p, name, "is not one of dbSize, dbSizeInUse, dbSizeFree, dbQuota, dbQuotaUsage");
}

static void warn_of_slips(struct parser *p, struct operand left, const struct dfg_token *sign,
                          struct operand right)
{
    bool integers = left.value.type == DFG_VALUE_INTEGER && right.value.type == DFG_VALUE_INTEGER;
    bool constants = !left.variable && !right.variable;
    bool orders = sign->op >= DFG_OP_LESS && sign->op <= DFG_OP_AT_LEAST;
    struct operand limit = left.quota_usage ? right : left;
    struct dfg_value result = left.value;

    if (sign->op == DFG_OP_DIVIDE && integers && constants && left.value.integer != 0 &&
        !value_binary(&result, sign->op, right.value) && result.integer == 0)
        warn(p, sign, "this division of integers gives 0; write a fraction such as 0.8");
    if (sign->op == DFG_OP_BIT_XOR && constants)
        warn(p, sign, "^ is exclusive or, not a power; write a size such as 200Mi");
    if (orders && (left.quota_usage || right.quota_usage) && !limit.variable &&
        limit.value.real >= 2)
        warn(p, sign, "dbQuotaUsage is a fraction, so 80% is 0.8");
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */

typedef bool parse_function(struct operand *out, struct parser *p);
static parse_function parse_choice;

static bool parse_nested(struct operand *out, struct parser *p, parse_function *parse)
{
    if (p->depth == MAX_DEPTH)
        return fail(p, &p->token, "is nested more than 64 deep");
    p->depth++;
    bool parsed = parse(out, p);
    p->depth--;
    return parsed;
}

static bool parse_operand(struct operand *out, struct parser *p)
{
    struct dfg_token token = take(p);

    *out = (struct operand){ .value = token.number };
    if (token.kind == DFG_TOKEN_NUMBER)
        return true;
    if (token.kind == DFG_TOKEN_NAME)
        return read_name(out, p, &token);
    if (spells(&token, "("))
        return parse_nested(out, p, parse_choice) &&
               expect(p, ")", "stands where ')' or an operator belongs");
    if (!spells(&token, "!") && !spells(&token, "~") && !spells(&token, "-"))
        return fail(p, &token, "stands where a number, a variable or '(' belongs");
    if (!parse_nested(out, p, parse_operand))
        return false;
    const char *problem = value_unary(&out->value, *token.start);
    return !problem || fail(p, &token, problem);
}

static bool parse_binary(struct operand *out, struct parser *p, int loosest)
{
    int previous = 0;

    if (!parse_operand(out, p))
        return false;
    while (p->token.kind == DFG_TOKEN_OPERATOR && p->token.precedence >= loosest) {
        struct dfg_token sign = take(p);
        struct operand right;

        if (sign.op == DFG_OP_REMAINDER && strchr(")|&", *p->token.start))
            return fail(p, &sign, "takes a remainder: for 80% write 0.8");
        if (!parse_binary(&right, p, sign.precedence + 1))
            return false;
        warn_of_slips(p, *out, &sign, right);
        if (sign.op == DFG_OP_POWER && previous == sign.precedence)
            warn(p, &sign, "** binds no tighter than *, so a*b**c is (a*b)**c; use parentheses");
        const char *problem = value_binary(&out->value, sign.op, right.value);
        if (problem)
            return fail(p, &sign, problem);
        out->variable |= right.variable;
        out->quota_usage = false;
        previous = sign.precedence;
    }
    return true;
}

static bool parse_choice(struct operand *out, struct parser *p)
{
    struct operand yes = { 0 }, no = { 0 };

    if (!parse_binary(out, p, 1))
        return false;
    if (!spells(&p->token, "?"))
        return true;
    if (out->value.type != DFG_VALUE_TRUTH)
        return fail(p, &p->token, "needs a condition before it, not a number");
    take(p);
    if (!parse_nested(&yes, p, parse_choice) ||
        !expect(p, ":", "stands where ':' or an operator belongs") ||
        !parse_nested(&no, p, parse_choice))
        return false;
    out->value = out->value.truth ? yes.value : no.value;
    out->variable |= yes.variable || no.variable;
    return true;
}

/* NOLINTEND(misc-no-recursion) */

static enum defrag_code parse_rule(bool *out, struct parser *p)
{
    struct operand result;

    if (strnlen(p->text, MAX_LENGTH + 1) > MAX_LENGTH)
        return dfg_fail(p->err, DEFRAG_EINVAL, "the rule is longer than %d bytes", MAX_LENGTH);
    p->token = token_read(p->text);
    if (p->token.kind == DFG_TOKEN_END) {
        dfg_fail(p->err, DEFRAG_EINVAL, "the rule is empty");
        return dfg_hint(p->err, "To defragment every member, use --all.");
    }
    if (!parse_choice(&result, p) || !expect(p, "", "stands where an operator such as && belongs"))
        return DEFRAG_EINVAL;
    if (result.value.type != DFG_VALUE_TRUTH) {
        fail(p, &p->token, "comes without a comparison, as in dbSizeFree > 200Mi");
        return DEFRAG_EINVAL;
    }
    *out = result.value.truth;
    return DEFRAG_OK;
}

enum defrag_code dfg_expression_check(struct dfg_expression_facts *out, const char *text,
                                      struct defrag_error *err)
{
    /* ahrtr/etcd-defrag checks with these sizes, so a rule that passed there passes here. */
    static const struct dfg_expression_input sample = { 100 * DFG_MIB, 60 * DFG_MIB, 2 * DFG_GIB };
    struct parser parser = { .text = text, .input = &sample, .err = err };
    bool due;

    enum defrag_code rc = parse_rule(&due, &parser);
    *out = parser.facts;
    return rc;
}

enum defrag_code dfg_expression_evaluate(bool *out, const char *text,
                                         const struct dfg_expression_input *input,
                                         struct defrag_error *err)
{
    struct parser parser = { .text = text, .input = input, .err = err };

    *out = false;
    return parse_rule(out, &parser);
}
