/* A report as an EtcdDefrag. Each function returns a tree in the sense of kube/tree.h. */
#ifndef DFG_RESOURCE_H
#define DFG_RESOURCE_H

#include "kube/client/names.h"
#include "report/report.h"
#include "util/json_path.h"

/* An object with nothing but its apiVersion and kind. */
cJSON *dfg_resource_new(const char *kind);
/* Fills in the spec from what the report was asked to do. */
void dfg_resource_put_spec(cJSON *object, const struct defrag_report *report);
cJSON *dfg_resource_status(const struct defrag_report *report);
/* Whether a stored run compacted, disarmed NOSPACE, or defragmented a member or failed to. */
bool dfg_run_changed_cluster(const cJSON *run);

void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid);

struct dfg_condition {
    bool holds;
    const char *reason, *message;
    int64_t since, generation; /* May be DFG_UNKNOWN. */
};

/* Borrows from the status. The reason is empty if there is no condition of this type. */
struct dfg_condition dfg_condition_of(const cJSON *status, const char *type);
/* Makes this the only condition. The time of stored, which may be NULL, stays if it holds alike. */
void dfg_put_condition(cJSON *status, const char *type, struct dfg_condition condition,
                       const struct dfg_condition *stored);

struct dfg_message {
    char text[sizeof(struct defrag_error)];
};

/* The message, and the hint on the lines after it. */
struct dfg_message dfg_message_of(const struct defrag_error *err);

#endif
