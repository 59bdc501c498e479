# Sweeps the etcd behind a Service each night. cluster.yaml says where it is. See the results with:
#   kubectl -n etcd-defrag get etcddefrags
apiVersion: batch/v1
kind: CronJob
metadata:
  name: etcd-defrag-main
  namespace: etcd-defrag
spec:
  schedule: "47 3 * * *"
  timeZone: Etc/UTC
  startingDeadlineSeconds: 3600
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A failure needs a person, and a deferred run has already waited.
      backoffLimit: 0
      # Or one pod that cannot start would block every later run. Above --deadline (30m) plus
      # --defrag-timeout, so that it ends no healthy run.
      activeDeadlineSeconds: 2700
      template:
        spec:
          serviceAccountName: etcd-defrag-record
          restartPolicy: Never
          # Above --defrag-timeout, so that the member in flight can finish.
          terminationGracePeriodSeconds: 360
          containers:
            - name: etcd-defrag
              image: etcd-defrag:0.1.0
              args:
                - run
                - --cluster-name=main
                - --quota-usage-above=80%
                - --defrag-timeout=5m
                - --record
                - --ttl=720h
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {memory: 128Mi}
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
