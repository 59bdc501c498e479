apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: etcd
spec:
  clusterRef:
    name: etcd
  rule:
    freeSpaceAbove: "1Mi"
status:
  phase: Pending
  defragmented: 0
  members:
  - name: m2
    id: fab484a92301e2f6
    role: follower
    outcome: Pending
    reason: FreeSpaceAbove
    dbSizeBefore: 5222400
    dbSizeInUse: 1097728
    forecast:
      pauseMilliseconds: 30
      lowMilliseconds: 2
      highMilliseconds: 141
      diskNeededBytes: 2317425
      basis: DefaultRate
  - name: m3
    id: "919ce6839316f88b"
    role: follower
    outcome: Pending
    reason: FreeSpaceAbove
    dbSizeBefore: 5079040
    dbSizeInUse: 1097728
    forecast:
      pauseMilliseconds: 30
      lowMilliseconds: 2
      highMilliseconds: 141
      diskNeededBytes: 2317425
      basis: DefaultRate
  - name: m1
    id: "7826272e84fbf8f0"
    role: leader
    outcome: Pending
    reason: FreeSpaceAbove
    dbSizeBefore: 5627904
    dbSizeInUse: 1097728
    forecast:
      pauseMilliseconds: 30
      lowMilliseconds: 2
      highMilliseconds: 141
      diskNeededBytes: 2317425
      basis: DefaultRate
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      run would defragment 3 members, reclaim about 12.1 MiB
      To go ahead:
        etcd-defrag run --endpoints=http://127.0.0.1:13009,http://127.0.0.1:13011,http://127.0.0.1:13013 --free-space-above=1Mi
    lastTransitionTime: "2026-12-25T17:25:17Z"
