{{- /* Refuses values that contradict each other, in plainer words than the schema could. */ -}}
{{- $etcd := .Values.etcd -}}
{{- $chosen := compact (list .Values.preset (or $etcd.endpoints $etcd.name) .Values.reconciler.enabled) -}}
{{- if ne (len $chosen) 1 -}}
  {{- fail "Set exactly one of: preset, for the control plane's etcd; etcd.endpoints or etcd.name, for an etcd behind a Service; reconciler.enabled. For several, install several releases." -}}
{{- end -}}

{{- with (include "etcd-defrag.preset" . | fromYaml).refusal }}{{ fail . }}{{ end -}}

{{- if and .Values.dataDir (not (include "etcd-defrag.preset" . | fromYaml).dataDir) -}}
  {{- fail "dataDir needs a preset that has a data folder, and kops has none." -}}
{{- end -}}

{{- $credentials := or $etcd.ca.secret $etcd.ca.configMap $etcd.clientCertificate.secret $etcd.user -}}
{{- if and $credentials (not $etcd.endpoints) -}}
  {{- fail "etcd.ca, etcd.clientCertificate and etcd.user need etcd.endpoints." -}}
{{- end -}}
{{- if and $etcd.ca.secret $etcd.ca.configMap -}}
  {{- fail "Set either etcd.ca.secret or etcd.ca.configMap." -}}
{{- end -}}
{{- if ne (empty $etcd.user) (empty $etcd.password.secret) -}}
  {{- fail "etcd.user and etcd.password.secret go together." -}}
{{- end -}}

{{- with .Values.reconciler -}}
  {{- if and (or .podMonitor.enabled .alerts.enabled .dashboard.enabled) (not .enabled) -}}
    {{- fail "reconciler.podMonitor, reconciler.alerts and reconciler.dashboard need reconciler.enabled: a CronJob serves no metrics." -}}
  {{- end -}}
  {{- if and .clusterNamespaces (not .allNamespaces) -}}
    {{- fail "reconciler.clusterNamespaces needs reconciler.allNamespaces." -}}
  {{- end -}}
{{- end -}}

{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
  {{- fail "serviceAccount.create=false needs serviceAccount.name." -}}
{{- end -}}

{{- range concat .Values.extraArgs .Values.cronJob.rule -}}
  {{- if regexMatch "^--(deadline|defrag-timeout)(=|$)" . -}}
    {{- fail "Set deadlineSeconds or defragTimeoutSeconds instead of their flags, so that Kubernetes' own time limits follow." -}}
  {{- end -}}
  {{- if regexMatch "^--(password(=|$)|user=.*:)" . -}}
    {{- fail "Whoever may list pods can read their flags. Give the password in etcd.password.secret." -}}
  {{- end -}}
{{- end -}}
