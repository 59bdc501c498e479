/* Names in Kubernetes. Stored objects outlive our releases, so none of these may change. */
#ifndef DFG_KUBE_NAMES_H
#define DFG_KUBE_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#define DFG_GROUP "etcd-operator.cozystack.io"
#define DFG_API_VERSION DFG_GROUP "/v1alpha2"
#define DFG_RUN_KIND "EtcdDefrag"
#define DFG_POLICY_KIND "EtcdDefragPolicy"
#define DFG_CLUSTER_KIND "EtcdCluster"

/* Our field manager, and the controller of our Events. */
#define DFG_MANAGER "etcd-defrag"

#define DFG_RUN_CONDITION "DefragChecked"
#define DFG_POLICY_CONDITION "Active"
#define DFG_RUN_NOT_CREATED "RunNotCreated"
#define DFG_CLUSTER_READ_ONLY "ClusterReadOnly"

#define DFG_CLUSTER_LABEL "etcd-defrag/cluster"
#define DFG_POLICY_LABEL DFG_GROUP "/defrag-policy"
/* "true" on the records of run --record, and "rescue" on those of reconcile. */
#define DFG_RECORD_LABEL "etcd-defrag/record"

/* An annotation, because a field would be pruned under Cozystack's CRD. */
#define DFG_EXPRESSION_ANNOTATION "etcd-defrag/defrag-rule"
/* The limits that the spec had when it was written, joined by commas. */
#define DFG_LIMITS_ANNOTATION "etcd-defrag/limits"
/* The revision to which a saved plan would have compacted. */
#define DFG_COMPACT_ANNOTATION "etcd-defrag/compact-at-most"
/* Flags that whoever runs a saved plan has to repeat. */
#define DFG_FLAGS_ANNOTATION "etcd-defrag/flags"
/* "true" on a record that compacted or disarmed, as Cozystack's CRD drops that from its status. */
#define DFG_CHANGED_ANNOTATION "etcd-defrag/changed-cluster"
/* "namespace/lease/holder" of the reconciler that claimed a run. */
#define DFG_RUNNER_ANNOTATION "etcd-defrag/runner"

/* Whether Kubernetes would accept this as the name of an object. */
bool dfg_is_object_name(const char *name);

/* FNV-1a, for a short name that stands for a longer text. It is stored, so it must not change. */
uint32_t dfg_hash(const char *text);

struct dfg_name {
    char text[254];
};

/* A new name for an object, such as "stem-20260101-030000-1a2b3c". Any text will do as a stem. */
struct dfg_name dfg_fresh_name(const char *stem);

#endif
