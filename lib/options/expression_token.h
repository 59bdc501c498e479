/* The words of a --defrag-rule, which are spelled as in Go. */
#ifndef DFG_EXPRESSION_TOKEN_H
#define DFG_EXPRESSION_TOKEN_H

#include "options/expression_value.h"

#include <stddef.h>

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

/* Returns the first token of text, past white space and comments. */
struct dfg_token dfg_token_read(const char *text);

#endif
