{{/* Names, and the parts of a pod that the CronJob and the Deployment share. */}}

{{/* A CronJob's name has up to 52 characters. */}}
{{- define "etcd-defrag.name" -}}
{{- $suffix := ternary "" "-etcd-defrag" (contains "etcd-defrag" .Release.Name) -}}
{{- print .Release.Name $suffix | trunc 52 | trimAll "-." -}}
{{- end }}

{{- define "etcd-defrag.label" -}}
app.kubernetes.io/name: {{ include "etcd-defrag.name" . }}
{{- end }}

{{- define "etcd-defrag.metadata" -}}
name: {{ include "etcd-defrag.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "etcd-defrag.label" . | nindent 2 }}
{{- end }}

{{- define "etcd-defrag.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "etcd-defrag.name" .) -}}
{{- end }}

{{/* The preset's entry in files/presets.yaml, which is empty without a preset. */}}
{{- define "etcd-defrag.preset" -}}
{{- get (.Files.Get "files/presets.yaml" | fromYaml) .Values.preset | default dict | toYaml -}}
{{- end }}

{{- define "etcd-defrag.podMetadata" -}}
labels:
  {{- merge (include "etcd-defrag.label" . | fromYaml) .Values.podLabels | toYaml | nindent 2 }}
{{- with .Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "etcd-defrag.pod" -}}
{{- $preset := include "etcd-defrag.preset" . | fromYaml -}}
serviceAccountName: {{ include "etcd-defrag.serviceAccount" . | quote }}
# Above --defrag-timeout, so that a member in flight can finish.
terminationGracePeriodSeconds: {{ add .Values.defragTimeoutSeconds 60 }}
{{- with .Values.nodeSelector | default $preset.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if or $preset .Values.tolerations }}
tolerations:
  {{- if $preset }}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node-role.kubernetes.io/etcd, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
  {{- end }}
  {{- range .Values.tolerations }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "etcd-defrag.securityContext" -}}
{{- $preset := include "etcd-defrag.preset" . | fromYaml -}}
{{- $context := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true
      "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- if $preset -}}
  {{- $_ := set $context "runAsUser" $preset.user -}}
  {{- $_ := set $context "runAsGroup" $preset.user -}}
{{- else -}}
  {{- $_ := set $context "runAsNonRoot" true -}}
  {{- with .Values.runAsUser }}{{ $_ := set $context "runAsUser" . }}{{ end -}}
{{- end -}}
{{- range list $preset.securityContext .Values.securityContext -}}
  {{- range $field, $value := . }}{{ $_ := set $context $field $value }}{{ end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end }}

{{- define "etcd-defrag.container" -}}
{{- $image := .Values.image -}}
{{- $tag := $image.tag | default .Chart.AppVersion -}}
{{- $version := ternary (print ":" $tag) (print "@" $image.digest) (empty $image.digest) -}}
name: etcd-defrag
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  {{- include "etcd-defrag.securityContext" . | nindent 2 }}
{{- end }}

{{- define "etcd-defrag.commonArgs" -}}
- --deadline={{ int .Values.deadlineSeconds }}s
- --defrag-timeout={{ int .Values.defragTimeoutSeconds }}s
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
