# Carries out the EtcdDefrag and EtcdDefragPolicy objects of every namespace.
# One replica is elected, and the other stands by.
#
# Rendered from examples/helm/etcd-defrag by `make manifests`.
apiVersion: v1
kind: Service
metadata:
  name: etcd-defrag
  namespace: "etcd-defrag"
  labels:
    app.kubernetes.io/name: etcd-defrag
spec:
  # Headless, because only the elected replica has all the series: scrape each pod.
  clusterIP: None
  selector:
    app.kubernetes.io/name: etcd-defrag
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: etcd-defrag
  namespace: "etcd-defrag"
  labels:
    app.kubernetes.io/name: etcd-defrag
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: etcd-defrag
  template:
    metadata:
      labels:
        app.kubernetes.io/name: etcd-defrag
    spec:
      serviceAccountName: "etcd-defrag-reconcile"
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: etcd-defrag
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
            - reconcile
            - --watch
            - --all-namespaces
            - --metrics-listen=:8080
            - --deadline=1800s
            - --defrag-timeout=300s
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
          resources:
            limits:
              memory: 1536Mi
            requests:
              cpu: 10m
              memory: 64Mi
