{{/* Names, and the parts of a pod that the CronJob, the DaemonSet and the Deployment share. */}}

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
# Above --defrag-timeout and any hook's, so that a member in flight can finish and be put back.
terminationGracePeriodSeconds: {{ add .Values.defragTimeoutSeconds (include "etcd-defrag.hookSeconds" .) 60 }}
{{- with .Values.nodeSelector | default $preset.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if not $preset }}
# A worker if there is one. In some clusters every node is a control plane.
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
            - {key: node-role.kubernetes.io/etcd, operator: DoesNotExist}
{{- end }}
tolerations:
  {{- if .Values.guard.enabled }}
  # An outage of etcd taints its nodes, and the guard must stay to end it.
  - {operator: Exists}
  {{- else }}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node-role.kubernetes.io/etcd, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
  {{- end }}
  {{- range .Values.tolerations }}
  - {{ toJson . }}
  {{- end }}
{{- $user := (include "etcd-defrag.securityContext" . | fromYaml).runAsUser }}
{{- if and .Values.snapshots.claim $user }}
# A new volume belongs to root.
securityContext: {fsGroup: {{ int $user }}, fsGroupChangePolicy: OnRootMismatch}
{{- end }}
{{- with .Values.priorityClassName | default (ternary "system-node-critical" "" .Values.guard.enabled) }}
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
{{- if .Values.guard.drain -}}
  {{- $capabilities := $context.capabilities | default dict -}}
  {{- $add := append ($capabilities.add | default list) "NET_ADMIN" | uniq -}}
  {{- $_ := set $context "capabilities" (merge (dict "add" $add) $capabilities) -}}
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
{{- if .Values.guard.enabled }}
env:
  - {name: ETCD_DEFRAG_ADVICE, value: chart}
  - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
{{- else }}
env: [{name: ETCD_DEFRAG_ADVICE, value: chart}]
{{- end }}
securityContext:
  {{- include "etcd-defrag.securityContext" . | nindent 2 }}
{{- end }}

{{/* Takes the chart's context and a flag's name. Gives the last value that the user gave it. */}}
{{- define "etcd-defrag.flag" -}}
{{- $values := (first .).Values -}}
{{- $prefix := print "--" (last .) "=" -}}
{{- $value := "" -}}
{{- range concat (ternary list $values.cronJob.rule $values.reconciler.enabled) $values.extraArgs -}}
  {{- if hasPrefix $prefix . }}{{ $value = trimPrefix $prefix . }}{{ end -}}
{{- end -}}
{{- $value -}}
{{- end }}

{{/* How long one hook may take, which is 0 without hooks. */}}
{{- define "etcd-defrag.hookSeconds" -}}
{{- if or (include "etcd-defrag.flag" (list . "before-member")) (include "etcd-defrag.flag" (list . "after-member")) -}}
  {{- /* Helm reads a duration only to add it to a date. */ -}}
  {{- $start := toDate "2006" "2000" -}}
  {{- $end := mustDateModify (include "etcd-defrag.flag" (list . "hook-timeout") | default "1m") $start -}}
  {{- sub (unixEpoch $end) (unixEpoch $start) | max 1 -}}
{{- else -}}
  0
{{- end -}}
{{- end }}

{{- define "etcd-defrag.jobSeconds" -}}
{{- add .Values.deadlineSeconds .Values.defragTimeoutSeconds (include "etcd-defrag.hookSeconds" . | mul 2) 600 -}}
{{- end }}

{{- define "etcd-defrag.reconcilerResources" -}}
{{- $jobs := include "etcd-defrag.flag" (list . "jobs") | default "4" | atoi -}}
{{- $limits := dict "limits" (dict "memory" (print (add 256 (mul 320 $jobs)) "Mi")) -}}
{{- merge (deepCopy (.Values.reconciler.resources | default dict)) $limits | toYaml -}}
{{- end }}

{{- define "etcd-defrag.commonArgs" -}}
- --deadline={{ int .Values.deadlineSeconds }}s
- --defrag-timeout={{ int .Values.defragTimeoutSeconds }}s
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
