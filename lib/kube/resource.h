/* A report as an EtcdDefrag. Each function returns a tree in the sense of kube/tree.h. */
#ifndef DFG_RESOURCE_H
#define DFG_RESOURCE_H

#include "core/report.h"
#include "kube/names.h"
#include "kube/tree.h"

/* An object with nothing but its apiVersion and kind. */
cJSON *dfg_resource_new(const char *kind);
/* Fills in the spec from what the report was asked to do. */
void dfg_resource_put_spec(cJSON *object, const struct defrag_report *report);
cJSON *dfg_resource_status(const struct defrag_report *report);

struct dfg_condition {
    const char *type;
    bool holds;
    const char *reason, *message;
};

/* Makes this the only condition in status. earlier is the object as stored, or NULL: it gives the
 * generation, and the time of the transition unless there is a new one. */
void dfg_put_condition(cJSON *status, const struct dfg_condition *condition, const cJSON *earlier,
                       int64_t now);
/* Returns NULL if the object has no such condition. */
const cJSON *dfg_find_condition(const cJSON *object, const char *type);

struct dfg_message {
    char text[sizeof(struct defrag_error)];
};

/* The message, and the hint on the lines after it. */
struct dfg_message dfg_message_of(const struct defrag_error *err);

#endif
