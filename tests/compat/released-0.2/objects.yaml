apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  creationTimestamp: '2026-12-30T05:11:09Z'
  generation: 1
  name: on-demand
  namespace: test-1
  resourceVersion: '238'
  uid: d2380853-ab52-4cbe-8c93-a7cb4c1a608f
spec:
  clusterRef:
    name: main
  maxPause: 90s
  members:
  - m2
  rule:
    all: true
  when:
    freeSpaceAbove: 1Mi
status:
  conditions:
  - lastTransitionTime: '2026-12-30T05:11:09Z'
    message: a run is created when a member meets spec.when
    observedGeneration: 1
    reason: Watching
    status: 'True'
    type: Active
  fruitlessRuns: 0
  lastRunTime: '2026-12-30T05:11:09Z'
  lastScheduleTime: '2026-12-30T05:11:09Z'
  lastSuccessfulTime: '2026-12-30T05:11:10Z'
  observedGeneration: 1
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  creationTimestamp: '2026-12-30T05:11:09Z'
  generation: 1
  name: yearly
  namespace: test-1
  resourceVersion: '228'
  uid: c3ebd94b-bdb8-40a8-9f8c-dc81eb33f6ee
spec:
  clusterRef:
    name: main
  schedule: 0 3 1 1 *
  template:
    spec:
      compaction: true
      deadline: 2h
      keepRevisions: 20
  timeZone: Europe/Berlin
status:
  conditions:
  - lastTransitionTime: '2026-12-30T05:11:09Z'
    message: runs are created on schedule
    observedGeneration: 1
    reason: Scheduled
    status: 'True'
    type: Active
  nextScheduleTime: '2027-01-01T02:00:00Z'
  observedGeneration: 1
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/runner: test-1/etcd-defrag/node-1-20261230-051110-1455cb
  creationTimestamp: '2026-12-30T05:11:10Z'
  generation: 1
  name: half-done
  namespace: test-1
  resourceVersion: '252'
  uid: 62733056-7311-4a15-8e01-4f0eb4d26d6b
spec:
  clusterRef:
    name: main
  deadline: 2h
  rule:
    all: true
status:
  clusterID: abf3701e56dd42b9
  conditions:
  - lastTransitionTime: '2026-12-30T05:11:11Z'
    message: defragmenting one member at a time
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: DefragChecked
  defragmented: 1
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 1097728
    dbSizeInUse: 1097728
    finishedAt: '2026-12-30T05:11:11Z'
    forecast:
      basis: LastSweep
      diskNeededBytes: 2317425
      highMilliseconds: 37
      lowMilliseconds: 12
      pauseMilliseconds: 17
    id: 24bfd5c58fae6ff6
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 42
    quota: 2147483648
    reason: All
    reclaimedBytes: 4096
    role: follower
  - dbSizeBefore: 5476352
    dbSizeInUse: 1122304
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2369308
      highMilliseconds: 84
      lowMilliseconds: 28
      pauseMilliseconds: 42
    id: 7efb0c90e3117ab0
    name: m3
    outcome: Pending
    quota: 2147483648
    reason: All
    role: follower
  - dbSizeBefore: 5873664
    dbSizeInUse: 1122304
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2369308
      highMilliseconds: 84
      lowMilliseconds: 28
      pauseMilliseconds: 42
    id: b6cf7a905cfe8b
    name: m1
    outcome: Pending
    quota: 2147483648
    reason: All
    role: leader
  phase: Running
  runner:
    host: node-1
    version: 0.2.0
  startedAt: '2026-12-30T05:11:10Z'
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/flags: --move-leader=false
    etcd-defrag/limits: members
  creationTimestamp: '2026-12-30T05:11:10Z'
  generation: 2
  labels:
    etcd-defrag/record: 'true'
  name: main-20261230-051110-192dd5
  namespace: test-1
  resourceVersion: '245'
  uid: cd6da9b3-aa82-41a5-934e-1191fe6fed18
spec:
  clusterRef:
    name: main
  members:
  - m2
  rule:
    all: true
status:
  clusterID: abf3701e56dd42b9
  completedAt: '2026-12-30T05:11:10Z'
  conditions:
  - lastTransitionTime: '2026-12-30T05:11:10Z'
    message: defragmented 1 member, reclaimed 4.0 KiB
    reason: Complete
    status: 'True'
    type: DefragChecked
  defragmented: 1
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 1097728
    dbSizeInUse: 1097728
    finishedAt: '2026-12-30T05:11:10Z'
    forecast:
      basis: LastSweep
      diskNeededBytes: 2317425
      highMilliseconds: 111
      lowMilliseconds: 37
      pauseMilliseconds: 55
    id: 24bfd5c58fae6ff6
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 16
    quota: 2147483648
    reason: All
    reclaimedBytes: 4096
    role: follower
  - dbSizeBefore: 5476352
    dbSizeInUse: 1122304
    id: 7efb0c90e3117ab0
    name: m3
    outcome: Skipped
    quota: 2147483648
    reason: NotSelected
    role: follower
  - dbSizeBefore: 5873664
    dbSizeInUse: 1097728
    id: b6cf7a905cfe8b
    name: m1
    outcome: Skipped
    quota: 2147483648
    reason: NotSelected
    role: leader
  phase: Complete
  runner:
    host: node-1
    version: 0.2.0
  startedAt: '2026-12-30T05:11:10Z'
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/limits: members,maxPause
    etcd-defrag/runner: test-1/etcd-defrag/node-1-20261230-051109-b6943a
    etcd-defrag/template: e5ad1d73
  creationTimestamp: '2026-12-30T05:11:09Z'
  generation: 1
  labels:
    etcd-operator.cozystack.io/defrag-policy: on-demand
  name: on-demand-1798607469
  namespace: test-1
  ownerReferences:
  - apiVersion: etcd-operator.cozystack.io/v1alpha2
    controller: true
    kind: EtcdDefragPolicy
    name: on-demand
    uid: d2380853-ab52-4cbe-8c93-a7cb4c1a608f
  resourceVersion: '236'
  uid: 460c37ea-2d4a-4505-bcc8-8a2f7e4cca00
spec:
  clusterRef:
    name: main
  maxPause: 90s
  members:
  - m2
  rule:
    all: true
status:
  clusterID: abf3701e56dd42b9
  completedAt: '2026-12-30T05:11:10Z'
  conditions:
  - lastTransitionTime: '2026-12-30T05:11:09Z'
    message: defragmented 1 member, reclaimed 4.7 MiB
    observedGeneration: 1
    reason: Complete
    status: 'True'
    type: DefragChecked
  defragmented: 1
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 6008832
    dbSizeInUse: 1105920
    finishedAt: '2026-12-30T05:11:10Z'
    forecast:
      basis: DefaultRate
      diskNeededBytes: 2334720
      highMilliseconds: 142
      lowMilliseconds: 2
      pauseMilliseconds: 30
    id: 24bfd5c58fae6ff6
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 54
    quota: 2147483648
    reason: All
    reclaimedBytes: 4915200
    role: follower
  - dbSizeBefore: 5476352
    dbSizeInUse: 1114112
    id: 7efb0c90e3117ab0
    name: m3
    outcome: Skipped
    quota: 2147483648
    reason: NotSelected
    role: follower
  - dbSizeBefore: 5873664
    dbSizeInUse: 1097728
    id: b6cf7a905cfe8b
    name: m1
    outcome: Skipped
    quota: 2147483648
    reason: NotSelected
    role: leader
  phase: Complete
  runner:
    host: node-1
    version: 0.2.0
  startedAt: '2026-12-30T05:11:09Z'
