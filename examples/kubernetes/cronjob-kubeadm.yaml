# Sweeps the etcd of a kubeadm control plane each night. See the results with:
#   kubectl -n kube-system get etcddefrags
#
# This keeps the cluster from filling up. It cannot rescue one that is full, because Kubernetes
# can create no Job then. A control plane of one node is swept only above 80% of its quota, unless
# you add --min-available=0.
#
# Rendered from examples/helm/etcd-defrag by `make manifests`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "etcd-defrag"
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: etcd-defrag:record
  namespace: "kube-system"
rules:
  - apiGroups:
    - etcd-operator.cozystack.io
    resources:
    - etcddefrags
    verbs:
    - list
    - create
    - patch
    - delete
  - apiGroups:
    - etcd-operator.cozystack.io
    resources:
    - etcddefrags/status
    verbs:
    - patch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag:record
  namespace: "kube-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd-defrag:record
subjects:
  - kind: ServiceAccount
    name: "etcd-defrag"
    namespace: "kube-system"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: etcd-defrag
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: etcd-defrag
spec:
  schedule: "17 3 * * *"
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
            app.kubernetes.io/name: etcd-defrag
        spec:
          restartPolicy: Never
          hostNetwork: true
          serviceAccountName: "etcd-defrag"
          # Above --defrag-timeout and any hook's, so that a member in flight can finish and be put back.
          terminationGracePeriodSeconds: 360
          nodeSelector:
            node-role.kubernetes.io/control-plane: ""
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
                  add:
                  - DAC_OVERRIDE
                  drop:
                  - ALL
                readOnlyRootFilesystem: true
                runAsGroup: 0
                runAsUser: 0
                seLinuxOptions:
                  type: spc_t
                seccompProfile:
                  type: RuntimeDefault
              args:
                - run
                - --preset=kubeadm
                - --cluster-name=control-plane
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
              volumeMounts:
                - name: ca-crt
                  mountPath: /etc/kubernetes/pki/etcd/ca.crt
                  readOnly: true
                - name: healthcheck-client-crt
                  mountPath: /etc/kubernetes/pki/etcd/healthcheck-client.crt
                  readOnly: true
                - name: healthcheck-client-key
                  mountPath: /etc/kubernetes/pki/etcd/healthcheck-client.key
                  readOnly: true
                - name: data
                  mountPath: /var/lib/etcd
                  readOnly: true
          volumes:
            - name: ca-crt
              hostPath:
                path: /etc/kubernetes/pki/etcd/ca.crt
                type: File
            - name: healthcheck-client-crt
              hostPath:
                path: /etc/kubernetes/pki/etcd/healthcheck-client.crt
                type: File
            - name: healthcheck-client-key
              hostPath:
                path: /etc/kubernetes/pki/etcd/healthcheck-client.key
                type: File
            - name: data
              hostPath:
                path: /var/lib/etcd
                type: Directory
