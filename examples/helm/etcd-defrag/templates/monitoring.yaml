{{- $mode := ternary .Values.guard .Values.reconciler .Values.guard.enabled }}
{{- with $mode.podMonitor }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- merge (include "etcd-defrag.metadata" $ | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "etcd-defrag.label" $ | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics}
{{- end }}{{ end }}
{{- with $mode.alerts }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "etcd-defrag.metadata" $ | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yml" | trim | nindent 2 }}
{{- end }}{{ end }}
{{- with $mode.dashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (include "etcd-defrag.metadata" $ | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
data:
  etcd-defrag.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}{{ end }}
