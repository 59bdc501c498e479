/* Resolves a host name on a thread that nobody waits for. libcurl joins its own resolver thread
 * when a transfer ends, so a silent name server would stop every other transfer too. */
#ifndef DFG_LOOKUP_H
#define DFG_LOOKUP_H

#include <curl/curl.h>
#include <stdbool.h>

struct dfg_lookup;
struct dfg_task;

struct dfg_addresses {
    int error;       /* From getaddrinfo(), or 0. */
    char list[1024]; /* Separated by commas, as CURLOPT_RESOLVE takes them. */
};

/* Wakes the multi handle when it ends. Returns NULL when out of memory, threads or the task's
 * sockets. task may be NULL. */
struct dfg_lookup *dfg_lookup_start(const char *host, CURLM *wake, struct dfg_task *task);
const char *dfg_lookup_host(const struct dfg_lookup *lookup);
/* Returns NULL while the lookup runs. */
const struct dfg_addresses *dfg_lookup_result(struct dfg_lookup *lookup);
/* Never waits. A lookup that still runs frees itself when it ends. */
void dfg_lookup_free(struct dfg_lookup *lookup);

#endif
