/* The main thread's writes to the API server. */
#ifndef DFG_WRITES_H
#define DFG_WRITES_H

#include "kube/controller/controller.h"

/* Grants a write if we are elected, the object is not backing off, and this pass has time left.
 * It may wait for the election, and asks for another pass if only time is lacking. */
bool dfg_request_write(struct dfg_controller *controller, const struct dfg_object *object);
/* Takes the answer to a write, and backs off from the object if that failed. */
bool dfg_note_write(struct dfg_controller *controller, struct dfg_object *object,
                    enum dfg_answer answer, const struct defrag_error *err);
/* Takes over status. If it is written, the cache is updated, and *stored unless that is NULL. */
enum dfg_answer dfg_write_status(cJSON **stored, struct dfg_controller *controller,
                                 struct dfg_object *object, cJSON *status);

#endif
