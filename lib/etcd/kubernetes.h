/* Whether a cluster is the store of a Kubernetes API server. It only counts keys. */
#ifndef DFG_ETCD_KUBERNETES_H
#define DFG_ETCD_KUBERNETES_H

#include "core/findings.h"
#include "etcd/session.h"

/* DFG_NOT_KUBERNETES also where the keys cannot be read. */
enum dfg_kubernetes dfg_detect_kubernetes(struct dfg_session *session);

#endif
