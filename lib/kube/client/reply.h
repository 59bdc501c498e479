/* Reading the API server's reply to a request. */
#ifndef DFG_API_REPLY_H
#define DFG_API_REPLY_H

#include "kube/client/request.h"

#define DFG_MAX_API_REPLY ((size_t)16 << 20)

/* Parses a reply, without whatever is nested too deep. Returns NULL if it is not a JSON
 * object, or is too big. */
cJSON *dfg_reply_parse(const char *text, size_t size);
/* Whether parsing would take more memory than we allow for one reply or watch event. */
bool dfg_reply_is_too_big(const char *text, size_t size);
/* Fills err for such a reply, and returns the answer. */
enum dfg_answer dfg_reply_refuse_size(const struct dfg_request *request, enum dfg_answer answer,
                                      struct defrag_error *err);

/* Says what a failure means and how to fix it. status is the server's Status object, or NULL. */
enum dfg_answer dfg_reply_explain(const struct dfg_request *request, long code, const cJSON *status,
                                  struct defrag_error *err);
/* Fails with "cannot VERB OBJECT: cause". */
enum dfg_answer dfg_request_fail(const struct dfg_request *request, enum dfg_answer answer,
                                 const char *cause, struct defrag_error *err);

#endif
