{{/* A role and its binding to our service account. Takes a dict with:
       root       the chart's context
       purpose    which ClusterRole of files/rbac.yaml has the rules, and the end of the name
       rules      other rules instead
       secrets    the only Secrets that the rules hold for
       namespace  where they hold, or "" for everywhere */}}
{{- define "etcd-defrag.grant" -}}
{{- $rules := .rules -}}
{{- range splitList "\n---\n" (.root.Files.Get "files/rbac.yaml") -}}
  {{- $object := fromYaml . -}}
  {{- if and (eq $object.kind "ClusterRole") (eq $object.metadata.name (print "etcd-defrag-" $.purpose)) -}}
    {{- $rules = $object.rules -}}
  {{- end -}}
{{- end -}}
{{- range $rules -}}
  {{- if and $.secrets (has "secrets" .resources) }}{{ $_ := set . "resourceNames" $.secrets }}{{ end -}}
{{- end -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := print (include "etcd-defrag.name" .root) ":" .purpose -}}
{{- /* Outside our namespace, a release of the same name may want such a role too. */ -}}
{{- if ne .namespace .root.Release.Namespace }}{{ $name = print $name ":" .root.Release.Namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  {{- required (print "files/rbac.yaml has no role for " .purpose) $rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "etcd-defrag.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* The roles to find clusters with. A namespace of which we are told nothing gets none. */}}
{{- define "etcd-defrag.grantCredentials" -}}
{{- $told := .Values.rbac.secrets -}}
{{- with .Values.etcd.name }}{{ $told = prepend $told . }}{{ end -}}
{{- $secrets := dict -}}
{{- range $told -}}
  {{- $namespace := ternary (dir .) $.Release.Namespace (contains "/" .) -}}
  {{- $_ := set $secrets $namespace (append (get $secrets $namespace | default list) (base .) | uniq) -}}
{{- end -}}
{{- if .Values.reconciler.enabled -}}
  {{- range .Values.reconciler.clusterNamespaces }}{{ $_ := set $secrets . list }}{{ end -}}
{{- end -}}
{{- range $namespace, $names := $secrets }}
  {{- include "etcd-defrag.grant" (dict "root" $ "purpose" "credentials" "namespace" $namespace "secrets" $names) }}
{{- end }}
{{- end }}
