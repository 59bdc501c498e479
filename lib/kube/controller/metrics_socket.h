/* The socket behind --metrics-listen. */
#ifndef DFG_METRICS_SOCKET_H
#define DFG_METRICS_SOCKET_H

#include "defrag.h"

/* Listens on "[host]:port". Without a host, that is every address of either family. */
enum defrag_code dfg_metrics_socket(int *out, const char *address, struct defrag_error *err);

#endif
