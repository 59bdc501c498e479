# For a k0smotron cluster called "main", in the namespace "tenant". Leave its own defragmentation
# job off. List every member, because the names that they advertise have no namespace.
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
