/* The arithmetic of a --defrag-rule. It is Go's, so that a rule written for ahrtr/etcd-defrag picks
 * the same members: integers wrap and truncate, and anything with a real number is real. */
#ifndef DFG_EXPRESSION_VALUE_H
#define DFG_EXPRESSION_VALUE_H

#include <stdbool.h>
#include <stdint.h>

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

struct dfg_value dfg_value_truth(bool truth);
struct dfg_value dfg_value_integer(int64_t integer);
struct dfg_value dfg_value_real(double real);

/* Both replace *value with the result and return NULL, or say what the operator cannot do. */
const char *dfg_value_unary(struct dfg_value *value, char sign);
const char *dfg_value_binary(struct dfg_value *value, enum dfg_operator op, struct dfg_value right);

#endif
