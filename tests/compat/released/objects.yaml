apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  creationTimestamp: '2026-12-25T17:25:30Z'
  generation: 1
  name: on-demand
  namespace: test-1
  resourceVersion: '253'
  uid: 49540dd1-25ef-4f1e-aff4-204b9a01e14e
spec:
  clusterRef:
    name: main
  minInterval: 87600h
  template:
    spec:
      rule:
        all: true
  when:
    freeSpaceAbove: 1Mi
status:
  conditions:
  - lastTransitionTime: '2026-12-25T17:25:30Z'
    message: a run is created when a member meets spec.when
    observedGeneration: 1
    reason: Watching
    status: 'True'
    type: Active
  fruitlessRuns: 0
  lastRunTime: '2026-12-25T17:25:30Z'
  lastScheduleTime: '2026-12-25T17:25:30Z'
  lastSuccessfulTime: '2026-12-25T17:25:30Z'
  observedGeneration: 1
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  creationTimestamp: '2026-12-25T17:25:30Z'
  generation: 1
  name: yearly
  namespace: test-1
  resourceVersion: '239'
  uid: 55f9a58b-8cfc-4bf4-b707-10d3d5539dbc
spec:
  clusterRef:
    name: main
  historyLimit: 2
  schedule: '@yearly'
status:
  conditions:
  - lastTransitionTime: '2026-12-25T17:25:30Z'
    message: runs are created on schedule
    observedGeneration: 1
    reason: Scheduled
    status: 'True'
    type: Active
  nextScheduleTime: '2027-01-01T00:00:00Z'
  observedGeneration: 1
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/runner: test-1/etcd-defrag/node-1-20261225-172530-0f26d9
  creationTimestamp: '2026-12-25T17:25:30Z'
  generation: 1
  name: half-done
  namespace: test-1
  resourceVersion: '259'
  uid: 0cfad94f-d147-4fc1-8166-72e2e8e4e68c
spec:
  clusterRef:
    name: main
  rule:
    all: true
status:
  conditions:
  - lastTransitionTime: '2026-12-25T17:25:30Z'
    message: defragmenting one member at a time
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: DefragChecked
  defragmented: 1
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 1122304
    dbSizeInUse: 1122304
    finishedAt: '2026-12-25T17:25:30Z'
    forecast:
      basis: OwnHistory
      diskNeededBytes: 2369308
      highMilliseconds: 34
      lowMilliseconds: 3
      pauseMilliseconds: 7
    id: de940dddebb0ada7
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 9
    reason: All
    reclaimedBytes: 28672
    role: follower
  - dbSizeBefore: 1114112
    dbSizeInUse: 1114112
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2352014
      highMilliseconds: 31
      lowMilliseconds: 6
      pauseMilliseconds: 9
    id: 13e38bd08c20d00
    name: m3
    outcome: Pending
    reason: All
    role: follower
  - dbSizeBefore: 1097728
    dbSizeInUse: 1097728
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2317425
      highMilliseconds: 31
      lowMilliseconds: 6
      pauseMilliseconds: 9
    id: ad64b54075abf3fa
    name: m1
    outcome: Pending
    reason: All
    role: leader
  phase: Running
  startedAt: '2026-12-25T17:25:30Z'
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/defrag-rule: dbSizeFree > 1000000
  creationTimestamp: '2026-12-25T17:25:29Z'
  generation: 2
  labels:
    etcd-defrag/record: 'true'
  name: main-20261225-172527-1f6f31
  namespace: test-1
  resourceVersion: '226'
  uid: bf8cbc54-52a1-4f12-ad41-33cd77106f03
spec:
  clusterRef:
    name: main
status:
  completedAt: '2026-12-25T17:25:27Z'
  conditions:
  - lastTransitionTime: '2026-12-25T17:25:27Z'
    message: defragmented 3 members, reclaimed 11.7 MiB
    reason: Complete
    status: 'True'
    type: DefragChecked
  defragmented: 3
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 4947968
    dbSizeInUse: 1097728
    finishedAt: '2026-12-25T17:25:27Z'
    forecast:
      basis: DefaultRate
      diskNeededBytes: 2317425
      highMilliseconds: 141
      lowMilliseconds: 2
      pauseMilliseconds: 30
    id: de940dddebb0ada7
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 4
    reason: DefragRule
    reclaimedBytes: 3854336
    role: follower
  - dbSizeAfter: 1093632
    dbSizeBefore: 5103616
    dbSizeInUse: 1093632
    finishedAt: '2026-12-25T17:25:27Z'
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2308778
      highMilliseconds: 25
      lowMilliseconds: 3
      pauseMilliseconds: 4
    id: 13e38bd08c20d00
    name: m3
    outcome: Defragmented
    pauseMilliseconds: 5
    reason: DefragRule
    reclaimedBytes: 4009984
    role: follower
  - dbSizeAfter: 1093632
    dbSizeBefore: 5492736
    dbSizeInUse: 1101824
    finishedAt: '2026-12-25T17:25:27Z'
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2326072
      highMilliseconds: 25
      lowMilliseconds: 3
      pauseMilliseconds: 4
    id: ad64b54075abf3fa
    name: m1
    outcome: Defragmented
    pauseMilliseconds: 7
    reason: DefragRule
    reclaimedBytes: 4399104
    role: leader
  phase: Complete
  startedAt: '2026-12-25T17:25:27Z'
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefrag
metadata:
  annotations:
    etcd-defrag/runner: test-1/etcd-defrag/node-1-20261225-172530-73f2c9
  creationTimestamp: '2026-12-25T17:25:30Z'
  generation: 1
  labels:
    etcd-operator.cozystack.io/defrag-policy: on-demand
  name: on-demand-1798219530
  namespace: test-1
  ownerReferences:
  - apiVersion: etcd-operator.cozystack.io/v1alpha2
    controller: true
    kind: EtcdDefragPolicy
    name: on-demand
    uid: 49540dd1-25ef-4f1e-aff4-204b9a01e14e
  resourceVersion: '251'
  uid: 17a3c269-cacc-4f8e-8f3c-541ab09a68c1
spec:
  clusterRef:
    name: main
  rule:
    all: true
status:
  completedAt: '2026-12-25T17:25:30Z'
  conditions:
  - lastTransitionTime: '2026-12-25T17:25:30Z'
    message: defragmented 3 members, reclaimed 14.4 MiB
    observedGeneration: 1
    reason: Complete
    status: 'True'
    type: DefragChecked
  defragmented: 3
  members:
  - dbSizeAfter: 1093632
    dbSizeBefore: 6295552
    dbSizeInUse: 1101824
    finishedAt: '2026-12-25T17:25:30Z'
    forecast:
      basis: OwnHistory
      diskNeededBytes: 2326072
      highMilliseconds: 34
      lowMilliseconds: 3
      pauseMilliseconds: 7
    id: ad64b54075abf3fa
    name: m1
    outcome: Defragmented
    pauseMilliseconds: 6
    reason: All
    reclaimedBytes: 5201920
    role: follower
  - dbSizeAfter: 1093632
    dbSizeBefore: 6017024
    dbSizeInUse: 1097728
    finishedAt: '2026-12-25T17:25:30Z'
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2317425
      highMilliseconds: 27
      lowMilliseconds: 4
      pauseMilliseconds: 6
    id: 13e38bd08c20d00
    name: m3
    outcome: Defragmented
    pauseMilliseconds: 12
    reason: All
    reclaimedBytes: 4923392
    role: follower
  - dbSizeAfter: 1093632
    dbSizeBefore: 6029312
    dbSizeInUse: 1110016
    finishedAt: '2026-12-25T17:25:30Z'
    forecast:
      basis: PeerMeasured
      diskNeededBytes: 2343367
      highMilliseconds: 31
      lowMilliseconds: 6
      pauseMilliseconds: 9
    id: de940dddebb0ada7
    name: m2
    outcome: Defragmented
    pauseMilliseconds: 11
    reason: All
    reclaimedBytes: 4935680
    role: leader
  phase: Complete
  startedAt: '2026-12-25T17:25:30Z'
