/* What the watches and the election need to know of the controller. */
#ifndef DFG_SCOPE_H
#define DFG_SCOPE_H

#include "kube/client/api.h"
#include "options/settings.h"
#include "util/pool.h"

/* It borrows everything, so it can be copied. */
struct dfg_scope {
    struct dfg_login *login;
    const struct dfg_kube_settings *kube; /* With the namespace filled in. */
    const struct dfg_caller *caller;
    int64_t dial_timeout;
    bool watch;            /* False for a single pass. */
    struct dfg_pool *pool; /* The main thread waits on it. */
};

#endif
