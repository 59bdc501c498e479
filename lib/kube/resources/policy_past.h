/* What a policy's stored status says about its earlier runs. */
#ifndef DFG_POLICY_PAST_H
#define DFG_POLICY_PAST_H

#include "core/schedule.h"
#include "util/json_path.h"

/* Reads from a policy's status all but the number of active runs. */
struct dfg_policy_past dfg_spec_policy_past(const cJSON *policy, int64_t now);

#endif
