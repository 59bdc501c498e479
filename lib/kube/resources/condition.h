/* The condition in the status of a run or a policy. */
#ifndef DFG_CONDITION_H
#define DFG_CONDITION_H

#include "defrag.h"
#include "util/json_path.h"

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

#endif
