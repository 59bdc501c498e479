/* Each option once: its name, help, type and field. Flags, variables and completions follow. */
#ifndef DFG_OPTIONS_TABLE_H
#define DFG_OPTIONS_TABLE_H

#include "options/options.h"

enum dfg_option_type {
    DFG_OPTION_BOOLEAN,
    DFG_OPTION_TEXT,
    DFG_OPTION_SECRET, /* Text that is neither trimmed nor shown. */
    DFG_OPTION_CHOICE,
    DFG_OPTION_NAMES,
    DFG_OPTION_ENDPOINTS,
    DFG_OPTION_HOST,
    DFG_OPTION_NAMESPACE, /* Or "*". */
    DFG_OPTION_EXPRESSION,
    DFG_OPTION_SHARE,
    DFG_OPTION_SIZE,
    DFG_OPTION_PERCENT,
    DFG_OPTION_COUNT,
    DFG_OPTION_JOBS,
    DFG_OPTION_DURATION,
    DFG_OPTION_TIMEOUT, /* A duration above zero. */
    DFG_OPTION_REST,    /* A duration, or "auto". */
};

enum dfg_option_trait {
    DFG_TRAIT_ETCDCTL = 1,       /* ETCDCTL_* sets it too. */
    DFG_TRAIT_CLUSTER = 2,       /* It picks the cluster or our credentials. */
    DFG_TRAIT_REPEAT = 4,        /* The commands that we suggest repeat it. */
    DFG_TRAIT_RULE = 8,          /* It is part of the rule. */
    DFG_TRAIT_LATE_DEFAULT = 16, /* Its default is applied where the field is used. */
    DFG_TRAIT_MAY_BE_EMPTY = 32, /* An empty value unsets it. */
    DFG_TRAIT_FLAG_ONLY = 128,   /* A variable that is left in a shell must not set it. */
    DFG_TRAIT_SINGLE = 64, /* Like those that pick the cluster, it has no meaning for a fleet. */
};

struct dfg_option {
    struct defrag_option_info info;
    enum dfg_option_type type;
    size_t offset;
    unsigned traits;
};

extern const struct dfg_option dfg_option_table[];
extern const size_t dfg_option_count;

/* The option's place in the table, and in given[] and source[]. */
size_t dfg_option_index(const struct dfg_option *option);
/* Returns NULL for an unknown name. */
const struct dfg_option *dfg_option_find(const char *name);
bool dfg_option_is_for_one_cluster(const struct dfg_option *option);

#endif
