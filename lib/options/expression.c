/* Parses and evaluates a --defrag-rule in one pass. Both sides of &&, || and ?: are always
 * evaluated, so one evaluation with sample sizes checks the whole rule. */
#include "options/expression.h"

#include "options/expression_token.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

#include <string.h>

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

    p->token = dfg_token_read(taken.start + taken.length);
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
        *out = (struct operand){ .value = dfg_value_truth(spells(name, "true")) };
        return true;
    }
    for (size_t i = 0; i < DFG_COUNT(variables); i++) {
        if (spells(name, variables[i].name)) {
            *out = (struct operand){ dfg_value_real(variables[i].value), .variable = true,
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
        !dfg_value_binary(&result, sign->op, right.value) && result.integer == 0)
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
    const char *problem = dfg_value_unary(&out->value, *token.start);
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
        const char *problem = dfg_value_binary(&out->value, sign.op, right.value);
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
    p->token = dfg_token_read(p->text);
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
