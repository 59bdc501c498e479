/* The few samples that we need from a member's /metrics. */
#ifndef DFG_METRICS_PAGE_H
#define DFG_METRICS_PAGE_H

#include "etcd.pb-c.h"

/* Returns NULL when out of memory. Free the result with protobuf_c_message_free_unpacked(). */
Dfg__Metrics *dfg_metrics_page_read(const char *page);

#endif
