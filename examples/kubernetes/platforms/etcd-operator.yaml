# For an EtcdCluster of etcd-io/etcd-operator called "main", in the namespace "tenant", without TLS.
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: >-
    http://main-0.main.tenant.svc:2379,
    http://main-1.main.tenant.svc:2379,
    http://main-2.main.tenant.svc:2379
  statefulset: main
---
# With the chart, leave out this role and its binding, and list these Secrets in rbac.secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: main-defrag
  namespace: tenant
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [main-defrag]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [main]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: main-defrag
  namespace: tenant
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: main-defrag}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
