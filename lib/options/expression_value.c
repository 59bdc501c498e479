/* Applies a --defrag-rule's operators to values. */
#include "options/expression_value.h"

#include <math.h>
#include <stddef.h>

struct dfg_value dfg_value_truth(bool truth)
{
    return (struct dfg_value){ .type = DFG_VALUE_TRUTH, .truth = truth };
}

struct dfg_value dfg_value_integer(int64_t integer)
{
    return (struct dfg_value){ DFG_VALUE_INTEGER, .integer = integer, .real = (double)integer };
}

struct dfg_value dfg_value_real(double real)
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
        *value = dfg_value_integer((int64_t)value->real);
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
        *value = dfg_value_integer(on_integers(value->integer, op, right.integer));
        return NULL;
    }
    *value = dfg_value_real(on_reals(value->real, op, right.real));
    if (whole)
        make_integer(value);
    return NULL;
}

const char *dfg_value_binary(struct dfg_value *value, enum dfg_operator op, struct dfg_value right)
{
    int truths = (value->type == DFG_VALUE_TRUTH) + (right.type == DFG_VALUE_TRUTH);

    if (op == DFG_OP_OR || op == DFG_OP_AND) {
        if (truths != 2)
            return "needs a condition on both sides, not a number";
        value->truth = op == DFG_OP_OR ? value->truth || right.truth : value->truth && right.truth;
    } else if (op == DFG_OP_EQUAL || op == DFG_OP_UNEQUAL) {
        *value = dfg_value_truth(equal(*value, right) == (op == DFG_OP_EQUAL));
    } else if (truths != 0) {
        return "needs a number on both sides: join conditions with && or ||";
    } else if (op >= DFG_OP_LESS && op <= DFG_OP_AT_LEAST) {
        *value = dfg_value_truth(compare(*value, op, right));
    } else {
        return calculate(value, op, right);
    }
    return NULL;
}

const char *dfg_value_unary(struct dfg_value *value, char sign)
{
    if (sign == '!') {
        if (value->type != DFG_VALUE_TRUTH)
            return "needs a condition: put it in parentheses";
        value->truth = !value->truth;
    } else if (sign == '~') {
        if (!make_integer(value))
            return "needs a whole number";
        *value = dfg_value_integer(~value->integer);
    } else {
        if (value->type == DFG_VALUE_TRUTH)
            return "needs a number";
        return calculate(value, DFG_OP_MULTIPLY, dfg_value_integer(-1));
    }
    return NULL;
}
