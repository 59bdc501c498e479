# Carries out the EtcdDefrag and EtcdDefragPolicy objects of every namespace.
# One replica is elected, and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: etcd-defrag
  namespace: etcd-defrag
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: etcd-defrag}
  template:
    metadata:
      labels: {app.kubernetes.io/name: etcd-defrag}
    spec:
      serviceAccountName: etcd-defrag-reconcile
      # Above --defrag-timeout, so that the members in flight can finish.
      terminationGracePeriodSeconds: 360
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: etcd-defrag}
      containers:
        - name: etcd-defrag
          image: etcd-defrag:0.1.0
          args:
            - reconcile
            - --watch
            - --all-namespaces
            - --defrag-timeout=5m
            - --metrics-listen=:8080
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
