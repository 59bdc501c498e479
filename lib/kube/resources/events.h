/* Kubernetes Events. Nothing depends on one, so a failure is only a warning to the observer. */
#ifndef DFG_EVENTS_H
#define DFG_EVENTS_H

#include "kube/client/api.h"

enum dfg_tone { DFG_NORMAL, DFG_WARNING };

/* These return false if the Event could not be stored. */
bool dfg_event_post(struct dfg_api *api, const struct dfg_ref *about, enum dfg_tone tone,
                    const char *reason, const char *format, ...) DFG_PRINTF(5, 6);
/* Posts nothing for a member that was not touched. row is from status.members. */
bool dfg_event_post_member(struct dfg_api *api, const struct dfg_ref *run, const cJSON *row);
bool dfg_event_post_end(struct dfg_api *api, const struct dfg_ref *run, const cJSON *status);

#endif
