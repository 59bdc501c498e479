/* The expressions of --defrag-rule. */
#ifndef DFG_OPTIONS_EXPRESSION_H
#define DFG_OPTIONS_EXPRESSION_H

#include "defrag.h"

struct dfg_expression_facts {
    bool needs_quota;  /* It reads dbQuota or dbQuotaUsage. */
    bool needs_in_use; /* It reads dbSizeInUse or dbSizeFree. */
    char warning[256]; /* Empty unless it is valid but surely not what was meant. */
};

struct dfg_expression_input {
    int64_t db_size, in_use, quota;
};

/* Fails with DEFRAG_EINVAL and the column. */
enum defrag_code dfg_expression_check(struct dfg_expression_facts *out, const char *text,
                                      struct defrag_error *err);
/* A checked expression can still fail on real sizes, by dividing by zero. */
enum defrag_code dfg_expression_evaluate(bool *out, const char *text,
                                         const struct dfg_expression_input *input,
                                         struct defrag_error *err);

#endif
