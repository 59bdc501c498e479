# For the deployed etcd of a vCluster called "main", in the namespace "tenant".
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
