# Sweeps the etcd behind a Service each night. cluster.yaml says where it is. See the results with:
#   kubectl -n etcd-defrag get etcddefrags
#
# Rendered from examples/helm/etcd-defrag by `make manifests`.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: etcd-defrag-main
  namespace: "etcd-defrag"
  labels:
    app.kubernetes.io/name: etcd-defrag-main
spec:
  schedule: "47 3 * * *"
  timeZone: "Etc/UTC"
  suspend: false
  startingDeadlineSeconds: 3600
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A failure needs a person, and a deferred run has already waited.
      backoffLimit: 0
      # Or one pod that cannot start would block every later run. Above --deadline plus one
      # member's time, so that it ends no healthy run.
      activeDeadlineSeconds: 2700
      template:
        metadata:
          labels:
            app.kubernetes.io/name: etcd-defrag-main
        spec:
          restartPolicy: Never
          serviceAccountName: "etcd-defrag-record"
          # Above --defrag-timeout and any hook's, so that a member in flight can finish and be put back.
          terminationGracePeriodSeconds: 360
          # A worker if there is one. In some clusters every node is a control plane.
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference:
                    matchExpressions:
                      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
                      - {key: node-role.kubernetes.io/etcd, operator: DoesNotExist}
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
            - {key: node-role.kubernetes.io/master, operator: Exists}
            - {key: node-role.kubernetes.io/etcd, operator: Exists}
            - {key: CriticalAddonsOnly, operator: Exists}
          containers:
            - name: etcd-defrag
              image: "etcd-defrag:0.3.0"
              imagePullPolicy: IfNotPresent
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop:
                  - ALL
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                runAsUser: 65532
                seccompProfile:
                  type: RuntimeDefault
              args:
                - run
                - --cluster-name=main
                - "--quota-usage-above=80%"
                - --record
                - --ttl=720h
                - --deadline=1800s
                - --defrag-timeout=300s
              resources:
                limits:
                  memory: 512Mi
                requests:
                  cpu: 10m
                  memory: 32Mi
