{{- if .Values.reconciler.enabled }}
{{- $volumes := (include "etcd-defrag.volumes" . | fromYaml).volumes }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "etcd-defrag.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.reconciler.replicas }}
  selector:
    matchLabels:
      {{- include "etcd-defrag.label" . | nindent 6 }}
  template:
    metadata:
      {{- include "etcd-defrag.podMetadata" . | nindent 6 }}
    spec:
      {{- include "etcd-defrag.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "etcd-defrag.label" . | nindent 14 }}
      containers:
        - {{ include "etcd-defrag.container" . | indent 10 | trim }}
          args:
            - reconcile
            - --watch
            {{- if .Values.reconciler.allNamespaces }}
            - --all-namespaces
            {{- end }}
            - --metrics-listen=:8080
            {{- range $volumes }}{{ range .flags }}
            - {{ quote . }}
            {{- end }}{{ end }}
            {{- include "etcd-defrag.commonArgs" . | nindent 12 }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
          resources:
            {{- include "etcd-defrag.reconcilerResources" . | nindent 12 }}
      {{- with $volumes }}{{ include "etcd-defrag.mounts" . | trimPrefix "\n" | nindent 6 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "etcd-defrag.metadata" . | nindent 2 }}
spec:
  # Headless, because only the elected replica has all the series: scrape each pod.
  clusterIP: None
  selector:
    {{- include "etcd-defrag.label" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
