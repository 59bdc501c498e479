apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main
  annotations:
    etcd-defrag/limits: members,keepRevisions
    etcd-defrag/compact-at-most: "44"
spec:
  clusterRef:
    name: main
  members:
  - m2
  keepRevisions: 20
  rule:
    all: true
  compaction: true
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
    outcome: Pending
    reason: All
    dbSizeBefore: 5742592
    dbSizeInUse: 1097728
    quota: 2147483648
    forecast:
      pauseMilliseconds: 30
      lowMilliseconds: 2
      highMilliseconds: 141
      diskNeededBytes: 2317425
      basis: DefaultRate
  - name: m3
    id: f28b32c0c027fe3
    role: follower
    outcome: Skipped
    reason: NotSelected
    dbSizeBefore: 5738496
    dbSizeInUse: 1097728
    quota: 2147483648
  - name: m1
    id: "951228efc3ac478f"
    role: leader
    outcome: Skipped
    reason: NotSelected
    dbSizeBefore: 6148096
    dbSizeInUse: 1114112
    quota: 2147483648
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      run would compact to revision 44, defragment 1 member, reclaim about 4.4 MiB
      More may be due once the compaction has freed its pages.
      To go ahead:
        etcd-defrag run --endpoints=http://127.0.0.1:13200,http://127.0.0.1:13202,http://127.0.0.1:13204 --all --member=m2 --compaction --keep-revisions=20 --cluster-name=main
    lastTransitionTime: "2026-12-30T05:10:50Z"
