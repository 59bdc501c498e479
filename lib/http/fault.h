/* Ends a transfer, and explains why it failed. */
#ifndef DFG_HTTP_FAULT_H
#define DFG_HTTP_FAULT_H

#include "http/request.h"

/* Ends a transfer whose host name was not resolved. why is NULL if the lookup timed out. */
void dfg_job_fail_lookup(struct dfg_job *job, const char *why);
/* Ends the transfer, and puts libcurl's result into an operator's words. */
void dfg_job_finish(struct dfg_job *job, CURLcode result);

#endif
