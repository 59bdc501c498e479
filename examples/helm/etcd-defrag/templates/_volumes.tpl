{{/* A pod's files. Each of `volumes` has a name, a path in the container and a source, and may have
     flags and be writable. */}}

{{- define "etcd-defrag.volumes" -}}
volumes:
{{- if .Values.preset }}
  {{- include "etcd-defrag.nodeVolumes" . }}
{{- else }}
  {{- include "etcd-defrag.credentialVolumes" . }}
{{- end }}
{{- include "etcd-defrag.snapshotVolume" . }}
{{- end }}

{{/* Takes the volumes. It ends the container, and goes on with the pod. */}}
{{- define "etcd-defrag.mounts" }}
    volumeMounts:
      {{- range . }}
      - name: {{ .name }}
        mountPath: {{ .path }}
        readOnly: {{ not .writable }}
      {{- end }}
volumes:
  {{- range . }}
  - name: {{ .name }}
    {{- toYaml .source | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "etcd-defrag.nodeVolumes" -}}
{{- $preset := include "etcd-defrag.preset" . | fromYaml -}}
{{- $file := ternary "" "File" (hasKey $preset "untypedPaths") -}}
{{- $folder := ternary "" "Directory" (hasKey $preset "untypedPaths") -}}
{{- /* A file's mount would keep the old certificate for as long as the guard runs. */ -}}
{{- if and .Values.guard.enabled $preset.files }}
  {{- $_ := set $preset "folders" (list (first $preset.files | dir)) -}}
  {{- $_ := unset $preset "files" -}}
{{- end }}
{{- range $preset.files }}
  - name: {{ base . | replace "." "-" }}
    path: {{ . }}
    source: {hostPath: {path: {{ . }}, type: {{ quote $file }}}}
{{- end }}
{{- range $preset.folders }}
  - name: {{ base . }}
    path: {{ . }}
    source: {hostPath: {path: {{ . }}, type: {{ quote $folder }}}}
{{- end }}
{{- if and $preset.dataDir (ne .Values.dataDir "none") }}
  - name: data
    path: {{ $preset.dataDir }}
    source:
      hostPath: {path: {{ .Values.dataDir | default $preset.dataDir | quote }}, type: {{ quote $folder }}}
{{- end }}
{{- end }}

{{/* Only the named keys are mounted, since such a Secret often holds the CA's key too. */}}
{{- define "etcd-defrag.credentialVolumes" -}}
{{- $etcd := .Values.etcd -}}
{{- if or $etcd.ca.secret $etcd.ca.configMap }}
  - name: ca
    path: /etcd/ca
    flags: [--cacert=/etcd/ca/ca.crt]
    source:
      {{- if $etcd.ca.secret }}
      secret:
        secretName: {{ quote $etcd.ca.secret }}
      {{- else }}
      configMap:
        name: {{ quote $etcd.ca.configMap }}
      {{- end }}
        items: [{key: {{ quote $etcd.ca.key }}, path: ca.crt}]
{{- end }}
{{- with $etcd.clientCertificate }}{{ if .secret }}
  - name: client
    path: /etcd/client
    flags: [--cert=/etcd/client/tls.crt, --key=/etcd/client/tls.key]
    source:
      secret:
        secretName: {{ quote .secret }}
        items: [{key: {{ quote .cert }}, path: tls.crt}, {key: {{ quote .key }}, path: tls.key}]
{{- end }}{{ end }}
{{- with $etcd.password }}{{ if .secret }}
  - name: login
    path: /etcd/login
    flags: [{{ print "--user=" $etcd.user | quote }}, --password-file=/etcd/login/password]
    source:
      secret:
        secretName: {{ quote .secret }}
        items: [{key: {{ quote .key }}, path: password}]
{{- end }}{{ end }}
{{- end }}

{{- define "etcd-defrag.snapshotVolume" -}}
{{- $snapshots := .Values.snapshots -}}
{{- if or $snapshots.claim $snapshots.hostPath }}
  - name: snapshots
    path: /snapshots
    flags: [--snapshot=/snapshots]
    writable: true
    source:
  {{- if $snapshots.claim }}
      persistentVolumeClaim: {claimName: {{ quote $snapshots.claim }}}
  {{- else }}
    {{- /* The kubelet gives a folder that it creates to root. */ -}}
    {{- $user := (include "etcd-defrag.securityContext" . | fromYaml).runAsUser }}
    {{- $type := ternary "DirectoryOrCreate" "Directory" (eq (toString $user) "0") }}
    {{- if (include "etcd-defrag.preset" . | fromYaml).untypedPaths }}{{ $type = "" }}{{ end }}
      hostPath: {path: {{ clean $snapshots.hostPath | quote }}, type: {{ quote $type }}}
  {{- end }}
{{- end }}
{{- end }}
