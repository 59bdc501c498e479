/* The names that we store in Kubernetes. Objects outlive releases, so none of them may change. */
#ifndef DFG_NAMES_H
#define DFG_NAMES_H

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

#define DFG_CLUSTER_LABEL "etcd-defrag/cluster"
#define DFG_POLICY_LABEL DFG_GROUP "/defrag-policy"
/* "true" on the records of run --record, and "rescue" on those of reconcile. */
#define DFG_RECORD_LABEL "etcd-defrag/record"

/* An annotation, because a field would be pruned under Cozystack's CRD. */
#define DFG_EXPRESSION_ANNOTATION "etcd-defrag/defrag-rule"
/* "namespace/lease/holder" of the reconciler that claimed a run. */
#define DFG_RUNNER_ANNOTATION "etcd-defrag/runner"

#endif
