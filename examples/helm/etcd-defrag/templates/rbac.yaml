{{- $here := .Release.Namespace }}
{{- $reconciler := .Values.reconciler }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "etcd-defrag.serviceAccount" . | quote }}
  namespace: {{ quote $here }}
{{- end }}

{{- if and .Values.rbac.create $reconciler.enabled }}
  {{- include "etcd-defrag.grant" (dict "root" . "purpose" "reconcile" "namespace" (ternary "" $here $reconciler.allNamespaces)) }}
  {{- include "etcd-defrag.grant" (dict "root" . "purpose" "lease" "namespace" $here) }}
  {{- include "etcd-defrag.grantCredentials" . }}

{{- else if .Values.rbac.create }}
  {{- if and .Values.cronJob.record (not .Values.guard.enabled) }}
    {{- include "etcd-defrag.grant" (dict "root" . "purpose" "record" "namespace" $here) }}
  {{- end }}
  {{- if not (or .Values.preset .Values.etcd.endpoints) }}
    {{- include "etcd-defrag.grantCredentials" . }}
  {{- end }}
  {{- with (include "etcd-defrag.preset" . | fromYaml).securityContextConstraint }}
    {{- $rule := dict "apiGroups" (list "security.openshift.io") "verbs" (list "use")
          "resources" (list "securitycontextconstraints") "resourceNames" (list .) }}
    {{- include "etcd-defrag.grant" (dict "root" $ "purpose" "scc" "namespace" $here "rules" (list $rule)) }}
  {{- end }}
{{- end }}
