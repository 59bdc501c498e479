apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcddefrags.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  scope: Namespaced
  names:
    kind: EtcdDefrag
    listKind: EtcdDefragList
    plural: etcddefrags
    singular: etcddefrag
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .spec.clusterRef.name
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Defragmented
          type: integer
          jsonPath: .status.defragmented
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="DefragChecked")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="DefragChecked")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: >-
            One sweep over an etcd cluster, which defragments one member at a time, the leader
            last. It is a request to `etcd-defrag reconcile`, or the record of `etcd-defrag run
            --record`. See etcd-defrag-resources(5).
          type: object
          required: [spec]
          properties:
            spec:
              description: What to do.
              type: object
              required: [clusterRef]
              properties:
                clusterRef:
                  description: The etcd cluster, in the same namespace.
                  type: object
                  required: [name]
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: a run cannot be moved to another cluster}
                  properties:
                    name:
                      description: >-
                        The name of an EtcdCluster, or of a Secret labelled
                        etcd-defrag/cluster=true that holds the endpoints and credentials.
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - {rule: self != '', message: is required}
                rule:
                  description: >-
                    Which members to defragment. Without one, those with over 200Mi to
                    reclaim. Under NOSPACE, a member near its quota is due whatever it says.
                  type: object
                  properties:
                    all:
                      description: Every voting member. Excludes the other fields.
                      type: boolean
                    freeSpaceAbove:
                      description: >-
                        A member is due when more than this is reclaimable, which is its
                        file's size less the size in use. The default is 200Mi.
                      <<: &size
                        x-kubernetes-int-or-string: true
                        maxLength: 64
                        pattern: >-
                          ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-validations:
                          - message: must be above zero and below 8Ei
                            rule: >-
                              quantity(string(self)).isGreaterThan(quantity('0')) &&
                              quantity(string(self)).isLessThan(quantity('9223372036854775807'))
                    quotaUsageAbove:
                      description: >-
                        A member is also due when its file is above this share of its quota,
                        such as 80%, and at least minReclaim is reclaimable.
                      type: string
                      pattern: '^([1-9][0-9]?|100)%$'
                    minReclaim:
                      description: >-
                        The least worth reclaiming for quotaUsageAbove. The default is 32Mi.
                      <<: *size
                  x-kubernetes-validations:
                    - message: all cannot be combined with another field
                      rule: >-
                        !has(self.all) || !self.all || !(has(self.freeSpaceAbove) ||
                        has(self.quotaUsageAbove) || has(self.minReclaim))
                    - message: minReclaim needs quotaUsageAbove
                      rule: has(self.quotaUsageAbove) || !has(self.minReclaim)
                    - message: minReclaim may not exceed freeSpaceAbove, which is 200Mi unless given
                      rule: >-
                        !has(self.minReclaim) || !quantity(string(self.minReclaim)).isGreaterThan(
                        quantity(has(self.freeSpaceAbove) ? string(self.freeSpaceAbove) : '200Mi'))
                ttlSecondsAfterFinished:
                  description: Delete a run this many seconds after it has finished.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                minAvailable:
                  description: >-
                    Go on with this many healthy other members, instead of all the others and
                    a quorum. A cluster of one member needs 0, and stalls during the pause.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                compaction:
                  description: Discard old revisions first. This cannot be undone.
                  type: boolean
                members:
                  description: >-
                    Touch only these members, by name or hex ID. The rule still decides which
                    of them are due.
                  type: array
                  minItems: 1
                  maxItems: 32
                  x-kubernetes-list-type: atomic
                  items: {type: string, maxLength: 255, pattern: '^[^, ]+$'}
                keepRevisions:
                  description: >-
                    How many revisions a compaction keeps. The default is 1000, and 0 under
                    NOSPACE. It has no effect without compaction.
                  type: integer
                  format: int64
                  minimum: 0
                maxPause:
                  description: >-
                    Defer before a member that is expected to freeze for longer, such as 5s.
                  <<: &duration
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                      - message: must be a duration above zero and up to 87600h
                        rule: duration(self) > duration('0s') && duration(self) <= duration('87600h')
                deadline:
                  description: >-
                    Start no member this long after the first attempt, and stop waiting then.
                    The default is the runner's, which is 30m unless set.
                  <<: *duration
            status:
              description: Written by etcd-defrag.
              type: object
              properties:
                phase:
                  description: >-
                    Pending, Running, Complete or Failed. The last two are final. Waiting is
                    a condition, not a phase.
                  type: string
                startedAt:
                  description: The first attempt. The deadline counts from here.
                  type: string
                  format: date-time
                completedAt:
                  description: When it became Complete or Failed.
                  type: string
                  format: date-time
                clusterID:
                  description: etcd's ID for the cluster, in hex. Absent if no member answered.
                  type: string
                runner:
                  description: The etcd-defrag that wrote this status.
                  type: object
                  properties:
                    host:
                      description: Its host name, which in a Pod is usually the Pod's name.
                      type: string
                    version:
                      description: Its version.
                      type: string
                defragmented:
                  description: How many members were defragmented.
                  type: integer
                  format: int32
                snapshot:
                  description: The file on the runner's machine to which this run saved a snapshot.
                  type: string
                deletedEvents:
                  description: How many Kubernetes Events the run deleted.
                  type: integer
                  format: int64
                compactionLimit:
                  description: No attempt of this run compacts past this revision.
                  type: integer
                  format: int64
                compactedToRevision:
                  description: The revision to which this run compacted.
                  type: integer
                  format: int64
                alarmDisarmed:
                  description: Whether this run ended a NOSPACE alarm.
                  type: boolean
                warnings:
                  description: What deserves attention but did not stop the run.
                  type: array
                  items: {type: string}
                members:
                  description: >-
                    In the order of the sweep. A size that was not measured is absent.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: Its name, or its ID where the name is empty or repeated.
                        type: string
                      id:
                        description: Its member ID, in hex.
                        type: string
                      role:
                        description: leader, follower or learner, before any handover.
                        type: string
                      outcome:
                        description: Pending, Skipped, Defragmented or Failed.
                        type: string
                      reason:
                        description: Why it was due, was skipped or failed.
                        type: string
                      dbSizeBefore:
                        description: The bytes of its file beforehand.
                        type: integer
                        format: int64
                      dbSizeInUse:
                        description: How many of those were in use.
                        type: integer
                        format: int64
                      dbSizeAfter:
                        description: The bytes of its file afterwards.
                        type: integer
                        format: int64
                      quota:
                        description: Its quota in bytes, or 0 if it has none. Absent if unknown.
                        type: integer
                        format: int64
                      reclaimedBytes:
                        description: dbSizeBefore less dbSizeAfter. Negative for a file that grew.
                        type: integer
                        format: int64
                      pauseMilliseconds:
                        description: How long it was frozen.
                        type: integer
                        format: int64
                      finishedAt:
                        description: When its turn ended.
                        type: string
                        format: date-time
                      forecast:
                        description: What its turn was expected to cost.
                        type: object
                        properties:
                          pauseMilliseconds:
                            description: The likeliest pause.
                            type: integer
                            format: int64
                          lowMilliseconds:
                            description: The shortest likely pause.
                            type: integer
                            format: int64
                          highMilliseconds:
                            description: The longest likely pause.
                            type: integer
                            format: int64
                          diskNeededBytes:
                            description: The free disk that it needs.
                            type: integer
                            format: int64
                          basis:
                            description: What the forecast rests on.
                            type: string
                conditions:
                  description: >-
                    DefragChecked is True while the run goes on and once it is Complete.
                    Otherwise it says why it waits or failed.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, description: One word for programs.}
                      message: {type: string, description: What happened and what to do next.}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
