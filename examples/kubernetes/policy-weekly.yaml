# Looks early on Sundays, and sweeps every member if one has over 1Gi to reclaim.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdDefragPolicy
metadata:
  name: main-weekly
  namespace: etcd-defrag
spec:
  clusterRef:
    name: main
  schedule: "0 4 * * SUN"
  startingDeadlineSeconds: 3600
  when:
    freeSpaceAbove: 1Gi
  historyLimit: 8
  template:
    spec:
      rule:
        all: true
