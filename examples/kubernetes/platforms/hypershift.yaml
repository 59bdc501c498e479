# For a HyperShift HostedCluster called "main", in the namespace "tenant". Its control plane, and
# so this Secret, is in "tenant-main".
#
# A highly available control plane defragments itself and ignores our lock, so use only `status`
# there. A lone member is swept only above 80% of its quota, unless the run has minAvailable: 0.
#
# Let it use the platform's credentials:
#   kubectl -n tenant-main annotate secret/etcd-client-tls configmap/etcd-ca \
#       etcd-defrag/used-by=main-defrag
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant-main
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: https://etcd-client.tenant-main.svc:2379
  ca.crt.from: configmap/etcd-ca/ca.crt
  tls.crt.from: secret/etcd-client-tls/etcd-client.crt
  tls.key.from: secret/etcd-client-tls/etcd-client.key
  statefulset: etcd
---
# With the chart, leave out this role and its binding, and list these Secrets in rbac.secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: main-defrag
  namespace: tenant-main
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [main-defrag, etcd-client-tls]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [etcd-ca]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [etcd]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: main-defrag
  namespace: tenant-main
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: main-defrag}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-reconcile, namespace: etcd-defrag}
---
# HyperShift's own policies keep other namespaces from etcd. With the chart, give its release's
# namespace and its pods' label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: main-defrag
  namespace: tenant-main
spec:
  podSelector:
    matchLabels: {app: etcd}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: etcd-defrag}
          podSelector:
            matchLabels: {app.kubernetes.io/name: etcd-defrag}
      ports:
        - {protocol: TCP, port: 2379}
