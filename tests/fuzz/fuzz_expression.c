#include "options/expression.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct dfg_expression_input known = { 900, 600, 1000 }, no_quota = { 900, 600, -1 };
    char *rule = strndup((const char *)data, size);
    struct dfg_expression_facts facts;
    struct defrag_error err;
    bool with, without;

    if (dfg_expression_check(&facts, rule, &err) != DEFRAG_OK) {
        if (!strstr(err.message, "column ") && !strstr(err.message, "the rule is "))
            abort();
    } else {
        dfg_expression_evaluate(&with, rule, &known, &err);
        dfg_expression_evaluate(&without, rule, &no_quota, &err);
        if (!facts.needs_quota && with != without)
            abort();
    }
    free(rule);
    return 0;
}
