# Each night, the members with over 200Mi to reclaim.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  name: main-nightly
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  schedule: "0 2 * * *"
  startingDeadlineSeconds: 3600
