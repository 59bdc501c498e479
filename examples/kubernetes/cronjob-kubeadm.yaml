# Sweeps the etcd of a kubeadm control plane each night. See the results with:
#   kubectl -n kube-system get etcddefrags
#
# This keeps the cluster from filling up. It cannot rescue one that is full, because Kubernetes
# can create no Job then. A control plane of one node also needs --min-available=0.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: etcd-defrag
  namespace: kube-system
spec:
  schedule: "17 3 * * *"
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
          hostNetwork: true
          nodeSelector:
            node-role.kubernetes.io/control-plane: ""
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
          containers:
            - name: etcd-defrag
              image: etcd-defrag:0.1.0
              args:
                - run
                - --preset=kubeadm
                - --quota-usage-above=80%
                - --defrag-timeout=5m
                - --cluster-name=control-plane
                - --record
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {memory: 128Mi}
              securityContext:
                # kubeadm lets only root read the key.
                runAsUser: 0
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              # File by file, because the CA's key lies in the same folder.
              volumeMounts:
                - name: ca
                  mountPath: /etc/kubernetes/pki/etcd/ca.crt
                  readOnly: true
                - name: cert
                  mountPath: /etc/kubernetes/pki/etcd/healthcheck-client.crt
                  readOnly: true
                - name: key
                  mountPath: /etc/kubernetes/pki/etcd/healthcheck-client.key
                  readOnly: true
          volumes:
            - name: ca
              hostPath: {type: File, path: /etc/kubernetes/pki/etcd/ca.crt}
            - name: cert
              hostPath: {type: File, path: /etc/kubernetes/pki/etcd/healthcheck-client.crt}
            - name: key
              hostPath: {type: File, path: /etc/kubernetes/pki/etcd/healthcheck-client.key}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd-defrag-record
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-defrag-record
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: etcd-defrag-record}
subjects:
  - {kind: ServiceAccount, name: etcd-defrag-record, namespace: kube-system}
