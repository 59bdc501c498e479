/* The HTTP server behind --metrics-listen. It knows nothing of what it serves. */
#ifndef DFG_HTTP_METRICS_SERVER_H
#define DFG_HTTP_METRICS_SERVER_H

#include "defrag.h"

/* Its connections, its listening socket, and those of the library. */
#define DFG_METRICS_SERVER_FILES 68

struct dfg_metrics_server;

/* Serves /metrics and /healthz on "[host]:port". Without a host, that is every address of either
 * family. page is called on the server's own thread, and returns text to free, or NULL. */
enum defrag_code dfg_metrics_server_start(struct dfg_metrics_server **out, const char *address,
                                          char *(*page)(void *context), void *context,
                                          struct defrag_error *err);
/* These two accept NULL. /healthz fails once there has been no heartbeat for a minute. */
void dfg_metrics_server_heartbeat(struct dfg_metrics_server *server);
void dfg_metrics_server_stop(struct dfg_metrics_server *server);

#endif
