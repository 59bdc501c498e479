/* An object's status and Events. */
#ifndef DFG_RESOURCES_STATUS_H
#define DFG_RESOURCES_STATUS_H

#include "core/schedule.h"
#include "defrag.h"
#include "kube/api.h"
#include "report/report.h"
#include "util/json.h"

struct dfg_condition {
    bool holds;
    const char *reason, *message;
    int64_t since, generation; /* May be DFG_UNKNOWN. */
};

/* Borrows from the status. The reason is empty if there is no condition of this type. */
struct dfg_condition dfg_condition_of(const cJSON *status, const char *type);
/* Makes this the only condition. If stored is not NULL and has the same truth value, its
 * lastTransitionTime is kept. */
void dfg_put_condition(cJSON *status, const char *type, struct dfg_condition condition,
                       const struct dfg_condition *stored);

struct dfg_message {
    char text[sizeof(struct defrag_error)];
};

/* The message, and the hint on the lines after it. */
struct dfg_message dfg_message_of(const struct defrag_error *err);

/* Reads from a policy's status all but the number of active runs. */
struct dfg_policy_past dfg_spec_policy_past(const cJSON *policy, int64_t now);

cJSON *dfg_resource_status(const struct defrag_report *report);
/* Whether the phase is Complete or Failed. */
bool dfg_status_is_final(const cJSON *status);
/* Whether a stored run compacted, disarmed NOSPACE, or defragmented a member or failed to. */
bool dfg_run_changed_cluster(const cJSON *run);

enum dfg_tone { DFG_NORMAL, DFG_WARNING };

/* These return false if the Event could not be stored. */
bool dfg_event_post(struct dfg_api *api, const struct dfg_ref *about, enum dfg_tone tone,
                    const char *reason, const char *format, ...) DFG_PRINTF(5, 6);
/* Posts nothing for a member that was not touched. row is from status.members. */
bool dfg_event_post_member(struct dfg_api *api, const struct dfg_ref *run, const cJSON *row);
bool dfg_event_post_end(struct dfg_api *api, const struct dfg_ref *run, const cJSON *status);

#endif
