# Three ways to look after a cluster. One is enough for each.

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
---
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
---
# Looks early on Sundays, and sweeps every member if one has over 1Gi to reclaim.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  name: main-weekly
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  schedule: "0 4 * * SUN"
  startingDeadlineSeconds: 3600
  when:
    freeSpaceAbove: 1Gi
  historyLimit: 8
  template:
    spec:
      rule:
        all: true
