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
# To find a cluster by its name. Bind it only in the namespaces that hold clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-defrag-credentials
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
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
# Repeat this one in each namespace that holds a cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag-credentials
  namespace: etcd-defrag
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: etcd-defrag-credentials}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
  - {kind: ServiceAccount, name: etcd-defrag-record, namespace: etcd-defrag}
