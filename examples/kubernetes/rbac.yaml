apiVersion: v1
kind: Namespace
metadata:
  name: etcd-defrag
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd-defrag-reconcile
  namespace: etcd-defrag
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd-defrag-record
  namespace: etcd-defrag
---
# For `reconcile`. Without -A, a RoleBinding in its namespace is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-defrag-reconcile
rules:
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcddefrags]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcddefragpolicies, etcdclusters]
    verbs: [get, list, watch]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcddefrags/status, etcddefragpolicies/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# For `reconcile`, in the namespace of its pod or of -n.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-defrag-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
# For `run --record`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-defrag-record
rules:
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcddefrags]
    verbs: [list, create, patch, delete]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcddefrags/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# To find any cluster of a namespace. It reads every Secret there, so nothing here binds it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-defrag-credentials
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: etcd-defrag-reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: etcd-defrag-reconcile}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag-lease
  namespace: etcd-defrag
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: etcd-defrag-lease}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag-record
  namespace: etcd-defrag
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: etcd-defrag-record}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-record, namespace: etcd-defrag}
---
# To find the cluster of cluster.yaml, and read no other Secret. Each cluster needs such a role, with
# its own Secret and those that it points at, as in platforms/.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: etcd-defrag-main
  namespace: etcd-defrag
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [main]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag-main
  namespace: etcd-defrag
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: etcd-defrag-main}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
  - {kind: ServiceAccount, name: etcd-defrag-record, namespace: etcd-defrag}
