{{/* The CronJob's files, as `volumes`: each has a name, a path in the container and a source. */}}

{{- define "etcd-defrag.nodeVolumes" -}}
{{- $preset := include "etcd-defrag.preset" . | fromYaml -}}
{{- $file := ternary "" "File" (hasKey $preset "untypedPaths") -}}
{{- $folder := ternary "" "Directory" (hasKey $preset "untypedPaths") -}}
volumes:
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
volumes:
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
