# For a release of Bitnami's etcd chart called "main", in the namespace "tenant".
#
# The chart compacts nothing by default, so a defragmentation frees little until you set its
# autoCompactionRetention.
#
# Let it use the platform's credentials:
#   kubectl -n tenant annotate secret/main-etcd \
#       etcd-defrag/used-by=main-defrag
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: http://main-etcd.tenant.svc:2379
  username: root
  password.from: secret/main-etcd/etcd-root-password
  statefulset: main-etcd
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
    resourceNames: [main-defrag, main-etcd]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [main-etcd]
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
