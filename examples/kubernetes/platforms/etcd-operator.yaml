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
