/* Turns a request into libcurl's options. */
#ifndef DFG_HTTP_REQUEST_H
#define DFG_HTTP_REQUEST_H

#include "http/job.h"

/* Sets an option of libcurl's. If that fails, returns false and names it in job->error. */
#define DFG_SET(job, option, value)                                                                \
    dfg_job_accepts(job, #option, curl_easy_setopt((job)->easy, option, value))
bool dfg_job_accepts(struct dfg_job *job, const char *option, CURLcode result);

/* Sets the job's handle up for the request. False when out of memory or the request is unsafe. */
bool dfg_job_configure(struct dfg_job *job, const struct dfg_http_request *request);
/* Gives libcurl what is left of the job's two timeouts. */
bool dfg_job_set_timeouts(struct dfg_job *job);

#endif
