# For a release of the kamaji-etcd chart called "main", in the namespace "tenant".
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: >-
    https://main-0.main.tenant.svc:2379,
    https://main-1.main.tenant.svc:2379,
    https://main-2.main.tenant.svc:2379
  ca.crt.from: secret/main-certs/ca.crt
  tls.crt.from: secret/main-root-client-certs/tls.crt
  tls.key.from: secret/main-root-client-certs/tls.key
  statefulset: main
