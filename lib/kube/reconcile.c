#include "core/text.h"

enum defrag_code defrag_reconcile(const struct defrag_options *options, struct defrag_error *err)
{
    (void)options;
    return dfg_fail(err, DEFRAG_EINVAL, "reconcile is not supported yet");
}
