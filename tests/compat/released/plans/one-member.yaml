apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main
spec:
  clusterRef:
    name: main
  rule:
    all: true
  compaction: true
status:
  phase: Pending
  defragmented: 0
  members:
  - name: m2
    id: d24e1ab89e51586e
    role: follower
    outcome: Pending
    reason: All
    dbSizeBefore: 5480448
    dbSizeInUse: 1114112
    forecast:
      pauseMilliseconds: 30
      lowMilliseconds: 2
      highMilliseconds: 142
      diskNeededBytes: 2352014
      basis: DefaultRate
  - name: m3
    id: c5e358b43c8909d4
    role: follower
    outcome: Skipped
    reason: NotSelected
    dbSizeBefore: 5206016
    dbSizeInUse: 1114112
  - name: m1
    id: "302cfe89746adb94"
    role: leader
    outcome: Skipped
    reason: NotSelected
    dbSizeBefore: 6127616
    dbSizeInUse: 1114112
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      run would compact to revision 44, defragment 1 member, reclaim about 4.2 MiB
      More may be due once the compaction has freed its pages.
      To go ahead:
        etcd-defrag run --endpoints=http://127.0.0.1:13200,http://127.0.0.1:13202,http://127.0.0.1:13204 --all --member=m2 --compaction --keep-revisions=20 --cluster-name=main
    lastTransitionTime: "2026-12-30T05:11:16Z"
