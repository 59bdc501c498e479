# For a HyperShift HostedCluster called "main", in the namespace "tenant". Its control plane, and
# so this Secret, is in "tenant-main".
#
# A highly available control plane defragments itself and ignores our lock, so use only `status`
# there. A control plane of one member needs minAvailable: 0.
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
