# Whenever a member nears its quota or the cluster is full. It discards etcd's history, which is
# what usually fills a store and what no defragmentation frees. That cannot be undone.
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
  # A store can fill within minutes. After a run that did not help, the policy waits longer.
  minInterval: 1m
  compaction: true
  # With large values, the default of 1000 revisions can be all of the history.
  keepRevisions: 0
  rule:
    quotaUsageAbove: 80%
