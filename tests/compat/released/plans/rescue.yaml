apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main
spec:
  clusterRef:
    name: main
  minAvailable: 0
  compaction: true
status:
  phase: Pending
  defragmented: 0
  members:
  - name: m1
    id: "5042e37bd7d08937"
    role: leader
    outcome: Pending
    reason: NoSpace
    dbSizeBefore: 17121280
    dbSizeInUse: 15839232
    forecast:
      pauseMilliseconds: 20
      lowMilliseconds: 1
      highMilliseconds: 101
      diskNeededBytes: 103790
      basis: DefaultRate
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      run would compact to revision 181, defragment 1 member, reclaim about 16.3 MiB, disarm NOSPACE
      More may be due once the compaction has freed its pages.
      To go ahead:
        etcd-defrag run --endpoints=http://127.0.0.1:13206 --min-available=0 --compaction --cluster-name=main
    lastTransitionTime: "2026-12-30T05:11:19Z"
