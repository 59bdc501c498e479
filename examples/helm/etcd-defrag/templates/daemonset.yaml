{{- if .Values.guard.enabled }}
{{- $guard := .Values.guard }}
{{- $job := .Values.cronJob }}
{{- $volumes := (include "etcd-defrag.volumes" . | fromYaml).volumes }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "etcd-defrag.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "etcd-defrag.label" . | nindent 6 }}
  template:
    metadata:
      {{- include "etcd-defrag.podMetadata" . | nindent 6 }}
    spec:
      # It needs nothing of the API server, so the kubelet can restart it while etcd is full.
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      {{- include "etcd-defrag.pod" . | nindent 6 }}
      containers:
        - {{ include "etcd-defrag.container" . | indent 10 | trim }}
          args:
            - run
            - --watch
            - --local
            - --preset={{ .Values.preset }}
            - --cluster-name=control-plane
            {{- if $guard.compaction }}
            - --compaction
            {{- end }}
            {{- if $guard.drain }}
            - --drain
            {{- end }}
            {{- if not $job.suspend }}
            - {{ print "--schedule=" $job.schedule | quote }}
            - {{ print "--time-zone=" $job.timeZone | quote }}
            {{- end }}
            - --metrics-listen=[$(NODE_ADDRESS)]:{{ int $guard.metricsPort }}
            {{- range $volumes }}{{ range .flags }}
            - {{ quote . }}
            {{- end }}{{ end }}
            {{- range $job.rule }}
            - {{ quote . }}
            {{- end }}
            {{- include "etcd-defrag.commonArgs" . | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ int $guard.metricsPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            {{- toYaml $guard.resources | nindent 12 }}
      {{- include "etcd-defrag.mounts" $volumes | trimPrefix "\n" | nindent 6 }}
{{- end }}
