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
  clusterID: "28c13649847d7123"
  runner:
    host: node-1
    version: "0.2.0"
  defragmented: 0
  members:
  - name: m2
    id: "49a509a61f1936a"
    role: follower
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 5742592
    dbSizeInUse: 1110016
    quota: 2147483648
  - name: m3
    id: f28b32c0c027fe3
    role: follower
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 5738496
    dbSizeInUse: 1110016
    quota: 2147483648
  - name: m1
    id: "951228efc3ac478f"
    role: leader
    outcome: Skipped
    reason: BelowThreshold
    dbSizeBefore: 6148096
    dbSizeInUse: 1110016
    quota: 2147483648
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      nothing to do: no member is due (the rule: over 8.0 MiB reclaimable), though m1 could give back 4.8 MiB of its 5.9 MiB
      etcd reuses that space, so shrinking the file is optional.
      This takes one member at a time, and the leader last:
        etcd-defrag run --all --endpoints=http://127.0.0.1:13200,http://127.0.0.1:13202,http://127.0.0.1:13204 --cluster-name=main
    lastTransitionTime: "2026-12-30T05:10:50Z"
