/* Keeping an unfinished run in line with the policy that made it. */
#ifndef DFG_FOLLOW_POLICY_H
#define DFG_FOLLOW_POLICY_H

#include "kube/controller/object.h"

/* On a policy's run: the fingerprint of what the policy last gave it. An edit of the run itself
 * therefore stands until the policy is edited. */
#define DFG_TEMPLATE_ANNOTATION "etcd-defrag/template"

#define DFG_SUSPENDED "Suspended"
#define DFG_HELD_MESSAGE "held, because its policy is suspended"

/* Of the run's own fields, in a policy or a run. Returns 0 when out of memory. */
uint32_t dfg_template_fingerprint(const cJSON *object);
/* The fingerprint of what a run was last given. */
uint32_t dfg_template_given(const cJSON *run);

/* A run as the policy creates it, without its name. */
cJSON *dfg_run_of_policy(const cJSON *policy);
/* A merge patch that gives a stored run the policy's fields and their fingerprint. */
cJSON *dfg_template_patch(const cJSON *run, const cJSON *policy);

/* policy may be NULL. */
enum dfg_instruction dfg_instruction_for(const struct dfg_object *run,
                                         const struct dfg_object *policy);

#endif
