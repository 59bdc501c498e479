# Weekdays from 02:00 to 04:00 in Berlin, only if over 70% full, and no pause over 10 seconds.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  name: main-window
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  schedule: "0 2 * * 1-5"
  timeZone: Europe/Berlin
  # A run starts by 02:10, and begins no member once another 1h50m have passed.
  # A shorter --deadline on the reconciler closes the window earlier.
  startingDeadlineSeconds: 600
  deadline: 1h50m
  when:
    quotaUsageAbove: 70%
  rule:
    quotaUsageAbove: 70%
  # The run defers before a member that is expected to freeze for longer.
  maxPause: 10s
