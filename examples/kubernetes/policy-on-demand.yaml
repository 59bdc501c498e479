# Whenever a member nears its quota or the cluster is full.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  name: main-on-demand
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  when:
    quotaUsageAbove: 80%
  minInterval: 6h
  rule:
    quotaUsageAbove: 80%
