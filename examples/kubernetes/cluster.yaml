# Says where the cluster called "main" is. Any one member will do, so a Service does. The client
# URLs that the members advertise must be reachable too.
#
# For TLS add ca.crt, and for a client certificate tls.crt and tls.key. For a user add username
# and password. To point at the credentials that a platform already keeps, see platforms/.
apiVersion: v1
kind: Secret
metadata:
  name: main
  namespace: etcd-defrag
  labels:
    etcd-defrag/cluster: "true"
stringData:
  endpoints: http://etcd.default.svc:2379
