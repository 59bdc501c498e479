# For a k0smotron cluster called "main", in the namespace "tenant". Leave its own defragmentation
# job off. List every member, because the names that they advertise have no namespace.
# It has as many as you gave it, and one by default.
#
# Let it use the platform's credentials:
#   kubectl -n tenant annotate secret/main-etcd secret/main-etcd-server \
#       etcd-defrag/used-by=main-defrag
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: >-
    https://kmc-main-etcd-0.kmc-main-etcd.tenant.svc:2379,
    https://kmc-main-etcd-1.kmc-main-etcd.tenant.svc:2379,
    https://kmc-main-etcd-2.kmc-main-etcd.tenant.svc:2379
  ca.crt.from: secret/main-etcd/tls.crt
  tls.crt.from: secret/main-etcd-server/tls.crt
  tls.key.from: secret/main-etcd-server/tls.key
  statefulset: kmc-main-etcd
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
    resourceNames: [main-defrag, main-etcd, main-etcd-server]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [kmc-main-etcd]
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
