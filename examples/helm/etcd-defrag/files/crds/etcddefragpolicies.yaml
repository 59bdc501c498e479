# Copied from examples/kubernetes/crds/etcddefragpolicies.yaml by `make manifests`. Change it there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcddefragpolicies.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  scope: Namespaced
  names:
    kind: EtcdDefragPolicy
    listKind: EtcdDefragPolicyList
    plural: etcddefragpolicies
    singular: etcddefragpolicy
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .spec..clusterRef.name
        - name: Schedule
          type: string
          jsonPath: .spec.schedule
        - name: State
          type: string
          jsonPath: .status.conditions[?(@.type=="Active")].reason
        - name: Next
          type: string
          jsonPath: .status.nextScheduleTime
        - name: Last Success
          type: date
          jsonPath: .status.lastSuccessfulTime
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Time Zone
          type: string
          jsonPath: .spec.timeZone
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Active")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: >-
            Creates EtcdDefrag objects on a schedule, when a cluster needs one, or both. `etcd-
            defrag reconcile` carries it out. See etcd-defrag-resources(5).
          type: object
          required: [spec]
          properties:
            spec:
              description: When to create runs, and what they do.
              type: object
              x-kubernetes-validations:
                - message: a policy needs schedule, when, or both
                  rule: has(self.schedule) || has(self.when)
                - message: timeZone needs schedule
                  rule: has(self.schedule) || !has(self.timeZone)
                - message: clusterRef is required
                  rule: has(self.clusterRef) || has(self.template) && has(self.template.spec) &&
                    has(self.template.spec.clusterRef)
                - message: a field is given both here and under template.spec
                  rule: >-
                    !has(self.template) || !has(self.template.spec) || !(
                    has(self.clusterRef) && has(self.template.spec.clusterRef) ||
                    has(self.rule) && has(self.template.spec.rule) ||
                    has(self.minAvailable) && has(self.template.spec.minAvailable) ||
                    has(self.compaction) && has(self.template.spec.compaction) ||
                    has(self.members) && has(self.template.spec.members) ||
                    has(self.keepRevisions) && has(self.template.spec.keepRevisions) ||
                    has(self.maxPause) && has(self.template.spec.maxPause) ||
                    has(self.deadline) && has(self.template.spec.deadline) ||
                    has(self.ttlSecondsAfterFinished) &&
                    has(self.template.spec.ttlSecondsAfterFinished))
              properties:
                clusterRef: &clusterRef
                  description: The etcd cluster, in the same namespace.
                  type: object
                  required: [name]
                  x-kubernetes-map-type: atomic
                  properties:
                    name:
                      description: >-
                        The name of an EtcdCluster, or of a Secret labelled
                        etcd-defrag/cluster=true that holds the endpoints and credentials.
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - {rule: self != '', message: is required}
                rule: &rule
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
                ttlSecondsAfterFinished: &ttl
                  description: Delete a run this many seconds after it has finished.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                minAvailable: &minAvailable
                  description: >-
                    Go on with this many healthy other members, instead of all the others and
                    a quorum. A cluster of one member needs 0, and stalls during the pause.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                compaction: &compaction
                  description: Discard old revisions first. This cannot be undone.
                  type: boolean
                members: &members
                  description: >-
                    Touch only these members, by name or hex ID. The rule still decides which
                    of them are due.
                  type: array
                  minItems: 1
                  maxItems: 32
                  x-kubernetes-list-type: atomic
                  items: {type: string, maxLength: 255, pattern: '^[^, ]+$'}
                keepRevisions: &keepRevisions
                  description: >-
                    How many revisions a compaction keeps. The default is 1000, and 0 under
                    NOSPACE. It has no effect without compaction.
                  type: integer
                  format: int64
                  minimum: 0
                maxPause: &maxPause
                  description: >-
                    Defer before a member that is expected to freeze for longer, such as 5s.
                  <<: &duration
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                      - message: must be a duration above zero and up to 87600h
                        rule: duration(self) > duration('0s') && duration(self) <= duration('87600h')
                deadline: &deadline
                  description: >-
                    Start no member this long after the first attempt, and stop waiting then.
                    The default is the runner's, which is 30m unless set.
                  <<: *duration
                schedule:
                  description: >-
                    When to create a run: five cron fields, or @hourly, @daily,
                    @weekly, @monthly, @yearly, or @every with a duration. Together with
                    `when`, it says when to look.
                  type: string
                  maxLength: 512
                  x-kubernetes-validations:
                    - message: must be five cron fields or an @ word; give a time zone in timeZone
                      rule: >-
                        self.matches(r'^\s*(@[a-z]+( \S+)?|([-+*?/,0-9A-Za-z]+\s+){4}[-+*?/,0-9A-Za-z]+)\s*$')
                timeZone:
                  description: >-
                    The zone of the schedule, such as Europe/Berlin. The default is UTC. A time
                    of day that daylight saving skips creates no run, and one that it repeats
                    creates two.
                  type: string
                  minLength: 1
                  maxLength: 64
                when:
                  description: >-
                    Create a run only when a voting member meets one of these, or under
                    NOSPACE. `rule` then decides which members that run touches.
                  type: object
                  properties:
                    freeSpaceAbove:
                      description: More than this is reclaimable.
                      <<: *size
                    quotaUsageAbove:
                      description: Its file is above this share of its quota, such as 80%.
                      type: string
                      pattern: '^([1-9][0-9]?|100)%$'
                  x-kubernetes-validations:
                    - message: needs freeSpaceAbove, quotaUsageAbove, or both
                      rule: has(self.freeSpaceAbove) || has(self.quotaUsageAbove)
                minInterval:
                  description: >-
                    For `when` without a schedule, the least time between two runs. The
                    default is 1h. It doubles after each run that reclaims nothing, and is a
                    minute at most under NOSPACE.
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                suspend:
                  description: Create no runs, and hold those that have touched nothing.
                  type: boolean
                concurrencyPolicy:
                  description: >-
                    What a scheduled time does while an earlier run is unfinished. Forbid,
                    the default, skips it. Allow queues a run behind it, up to ten.
                  type: string
                  enum: [Forbid, Allow]
                startingDeadlineSeconds:
                  description: Skip a scheduled time that is noticed later than this.
                  type: integer
                  format: int64
                  minimum: 0
                  maximum: 2147483647
                historyLimit:
                  description: >-
                    How many finished runs to keep. The default is 3, unless
                    ttlSecondsAfterFinished is given. Runs that changed nothing go first.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                template:
                  description: Another place for the run's own fields.
                  type: object
                  properties:
                    spec:
                      description: As in an EtcdDefrag.
                      type: object
                      properties:
                        clusterRef: *clusterRef
                        rule: *rule
                        ttlSecondsAfterFinished: *ttl
                        minAvailable: *minAvailable
                        compaction: *compaction
                        members: *members
                        keepRevisions: *keepRevisions
                        maxPause: *maxPause
                        deadline: *deadline
            status:
              description: Written by etcd-defrag.
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                lastScheduleTime:
                  description: >-
                    The last scheduled time that was dealt with, with a run or without.
                    Without a schedule, when the last run was created.
                  type: string
                  format: date-time
                nextScheduleTime:
                  description: The next scheduled time.
                  type: string
                  format: date-time
                lastSuccessfulTime:
                  description: When a run last became Complete, even with nothing to do.
                  type: string
                  format: date-time
                lastRunTime:
                  description: With `when`, the time for which the last run was created.
                  type: string
                  format: date-time
                fruitlessRuns:
                  description: With `when`, how many runs in a row reclaimed nothing.
                  type: integer
                  format: int64
                active:
                  description: The runs that have not finished.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      name: {type: string}
                conditions:
                  description: >-
                    Active is True while the policy can do its work. Its reason also tells
                    of a cluster that is missing, unreachable or read-only.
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
