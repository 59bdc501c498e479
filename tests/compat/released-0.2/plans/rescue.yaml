apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  name: main
  annotations:
    etcd-defrag/compact-at-most: "187"
spec:
  clusterRef:
    name: main
  minAvailable: 0
  compaction: true
status:
  phase: Pending
  clusterID: "702d28be8f347b47"
  runner:
    host: node-1
    version: "0.2.0"
  defragmented: 0
  members:
  - name: m1
    id: "707f89337d6b037f"
    role: leader
    outcome: Pending
    reason: NoSpace
    dbSizeBefore: 16887808
    dbSizeInUse: 15441920
    quota: 16777216
    forecast:
      pauseMilliseconds: 20
      lowMilliseconds: 1
      highMilliseconds: 101
      diskNeededBytes: 103790
      basis: DefaultRate
  warnings:
  - 'nobody seems to compact this cluster: it keeps 186 revisions for 1 key, and no defragmentation frees those; set etcd''s --auto-compaction-retention'
  conditions:
  - type: DefragChecked
    status: "True"
    reason: Planned
    message: |-
      run would compact to revision 187, defragment 1 member, reclaim about 16.1 MiB, disarm NOSPACE
      More may be due once the compaction has freed its pages.
      To go ahead:
        etcd-defrag run --endpoints=http://127.0.0.1:13206 --min-available=0 --compaction --cluster-name=main
    lastTransitionTime: "2026-12-30T05:10:53Z"
