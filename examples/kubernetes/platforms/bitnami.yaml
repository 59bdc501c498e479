# For Bitnami's etcd chart, whose objects are called "main", in the namespace "tenant".
#
# The chart compacts nothing by default, so a defragmentation frees little until you set its
# autoCompactionRetention.
apiVersion: v1
kind: Secret
metadata:
  name: main-defrag
  namespace: tenant
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: http://main.tenant.svc:2379
  username: root
  password.from: secret/main/etcd-root-password
  statefulset: main
