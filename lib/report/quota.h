/* Raising etcd's quota: to what, and where each platform sets it. */
#ifndef DFG_QUOTA_H
#define DFG_QUOTA_H

#include "defrag.h"

/* A round quota that leaves room to spare beside a file of this size, which is also under the
 * --disalarm-threshold of it. */
int64_t dfg_roomy_quota(int64_t size, double threshold);

/* Adds to the hint how to set that quota. preset is the name of one, or NULL. */
void dfg_hint_at_setting_quota(struct defrag_error *why, const char *preset, int64_t quota);

#endif
