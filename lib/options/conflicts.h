/* The check that a rule's fields agree. core/rule.h applies the rule. */
#ifndef DFG_OPTIONS_CONFLICTS_H
#define DFG_OPTIONS_CONFLICTS_H

#include "options/expression.h"
#include "options/settings.h"

/* How a message should name the fields. */
enum dfg_spelling { DFG_AS_FLAGS, DFG_AS_FIELDS };

/* Refuses fields that contradict each other. */
enum defrag_code dfg_rule_check(const struct dfg_rule *rule, enum dfg_spelling spelling,
                                struct defrag_error *err);

#endif
