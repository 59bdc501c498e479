# For a release of the kamaji-etcd chart called "main", in the namespace "tenant". Its certificate
# has the members' names only in full, so change cluster.local if you changed clusterDomain.
#
# Let it use the platform's credentials:
#   kubectl -n tenant annotate secret/main-kamaji-etcd-certs secret/main-kamaji-etcd-root-client-certs \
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
    https://main-kamaji-etcd-0.main-kamaji-etcd.tenant.svc.cluster.local:2379,
    https://main-kamaji-etcd-1.main-kamaji-etcd.tenant.svc.cluster.local:2379,
    https://main-kamaji-etcd-2.main-kamaji-etcd.tenant.svc.cluster.local:2379
  ca.crt.from: secret/main-kamaji-etcd-certs/ca.crt
  tls.crt.from: secret/main-kamaji-etcd-root-client-certs/tls.crt
  tls.key.from: secret/main-kamaji-etcd-root-client-certs/tls.key
  statefulset: main-kamaji-etcd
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
    resourceNames: [main-defrag, main-kamaji-etcd-certs, main-kamaji-etcd-root-client-certs]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [main-kamaji-etcd]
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
