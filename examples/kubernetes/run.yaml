# One sweep, now. Try it first with: etcd-defrag plan -f run.yaml
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main-once
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  rule:
    freeSpaceAbove: 100Mi
