{{- if not (or .Values.reconciler.enabled .Values.guard.enabled) }}
{{- $job := .Values.cronJob }}
{{- $etcd := .Values.etcd }}
{{- $volumes := (include "etcd-defrag.volumes" . | fromYaml).volumes }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "etcd-defrag.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote $job.schedule }}
  timeZone: {{ quote $job.timeZone }}
  suspend: {{ $job.suspend }}
  startingDeadlineSeconds: 3600
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A failure needs a person, and a deferred run has already waited.
      backoffLimit: 0
      # Or one pod that cannot start would block every later run. Above --deadline plus one
      # member's time, so that it ends no healthy run.
      activeDeadlineSeconds: {{ include "etcd-defrag.jobSeconds" . }}
      template:
        metadata:
          {{- include "etcd-defrag.podMetadata" . | nindent 10 }}
        spec:
          restartPolicy: Never
          {{- if .Values.preset }}
          hostNetwork: true
          {{- end }}
          {{- if and (not $job.record) (or .Values.preset $etcd.endpoints) }}
          automountServiceAccountToken: false
          {{- end }}
          {{- include "etcd-defrag.pod" . | nindent 10 }}
          containers:
            - {{ include "etcd-defrag.container" . | indent 14 | trim }}
              args:
                - run
                {{- if .Values.preset }}
                - --preset={{ .Values.preset }}
                - --cluster-name=control-plane
                {{- else }}
                - --cluster-name={{ $etcd.name | default .Release.Name }}
                {{- end }}
                {{- with $etcd.endpoints }}
                - {{ print "--endpoints=" (join "," .) | quote }}
                {{- end }}
                {{- range $volumes }}{{ range .flags }}
                - {{ quote . }}
                {{- end }}{{ end }}
                {{- range $job.rule }}
                - {{ quote . }}
                {{- end }}
                {{- if $job.record }}
                - --record
                - --ttl={{ $job.ttl }}
                {{- end }}
                {{- include "etcd-defrag.commonArgs" . | nindent 16 }}
              resources:
                {{- toYaml $job.resources | nindent 16 }}
          {{- with $volumes }}{{ include "etcd-defrag.mounts" . | trimPrefix "\n" | nindent 10 }}{{ end }}
{{- end }}
