# For the deployed etcd of a vCluster called "main", in the namespace "tenant".
#
# Let it use the platform's credentials:
#   kubectl -n tenant annotate secret/main-certs \
#       etcd-defrag/used-by=main-defrag
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: https://main-etcd.tenant.svc:2379
  ca.crt.from: secret/main-certs/etcd-ca.crt
  tls.crt.from: secret/main-certs/etcd-healthcheck-client.crt
  tls.key.from: secret/main-certs/etcd-healthcheck-client.key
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
    resourceNames: [main-defrag, main-certs]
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
