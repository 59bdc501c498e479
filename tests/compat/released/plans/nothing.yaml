apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main
spec:
  clusterRef:
    name: main
  rule:
    freeSpaceAbove: "8Mi"
status:
  phase: Pending
  defragmented: 0
  members:
  - name: m2
    id: d24e1ab89e51586e
    role: follower
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 5480448
    dbSizeInUse: 1114112
  - name: m3
    id: c5e358b43c8909d4
    role: follower
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 5206016
    dbSizeInUse: 1114112
  - name: m1
    id: "302cfe89746adb94"
    role: leader
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 6127616
    dbSizeInUse: 1114112
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: 'nothing to do: no member is due (the rule: over 8.0 MiB reclaimable)'
    lastTransitionTime: "2026-12-30T05:11:16Z"
