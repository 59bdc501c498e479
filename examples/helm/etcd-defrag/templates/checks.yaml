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

{{- with .Values.guard -}}
  {{- if and .enabled (not $.Values.preset) -}}
    {{- fail "guard.enabled needs a preset: the guard runs on each node of the control plane." -}}
  {{- end -}}
  {{- if and (or .drain .podMonitor.enabled .alerts.enabled .dashboard.enabled) (not .enabled) -}}
    {{- fail "guard.drain, guard.podMonitor, guard.alerts and guard.dashboard need guard.enabled." -}}
  {{- end -}}
  {{- if and .drain (include "etcd-defrag.securityContext" $ | fromYaml).runAsUser -}}
    {{- fail "guard.drain needs NET_ADMIN, which Kubernetes gives only to root. Set securityContext.runAsUser=0, with DAC_OVERRIDE among its capabilities." -}}
  {{- end -}}
{{- end -}}

{{- with .Values.reconciler -}}
  {{- if and (or .podMonitor.enabled .alerts.enabled .dashboard.enabled) (not .enabled) -}}
    {{- fail "reconciler.podMonitor, reconciler.alerts and reconciler.dashboard need reconciler.enabled. The guard has its own, and a CronJob serves no metrics." -}}
  {{- end -}}
  {{- if and (without .clusterNamespaces $.Release.Namespace) (not .allNamespaces) -}}
    {{- fail "Another namespace in reconciler.clusterNamespaces needs reconciler.allNamespaces." -}}
  {{- end -}}
{{- end -}}

{{- if and .Values.rbac.secrets (or .Values.preset $etcd.endpoints) -}}
  {{- fail "rbac.secrets is for the reconciler, or for etcd.name without etcd.endpoints." -}}
{{- end -}}
{{- $everywhere := and .Values.reconciler.enabled .Values.reconciler.allNamespaces -}}
{{- range .Values.rbac.secrets -}}
  {{- if and (not $everywhere) (not (has (dir .) (list "." $.Release.Namespace))) -}}
    {{- fail (printf "rbac.secrets: %s is in another namespace, which only a reconciler with reconciler.allNamespaces serves." .) -}}
  {{- end -}}
{{- end -}}

{{- $snapshots := .Values.snapshots -}}
{{- if and $snapshots.claim $snapshots.hostPath -}}
  {{- fail "Set either snapshots.claim or snapshots.hostPath." -}}
{{- end -}}
{{- if regexMatch "^/(dev|(var/)?(run|tmp)|var/lib/kubelet)(/|$)" (clean $snapshots.hostPath) -}}
  {{- fail "snapshots.hostPath is in a folder that the node clears. Take one that lasts, such as /var/lib/etcd-defrag." -}}
{{- end -}}

{{- /* The command needs no shell for `true`, which clears the notice of a drained member. */ -}}
{{- $hooks := list (include "etcd-defrag.flag" (list . "before-member")) (include "etcd-defrag.flag" (list . "after-member")) -}}
{{- if and (without $hooks "" "true") (not .Values.image.hasShell) -}}
  {{- fail "A hook needs /bin/sh, which the image of `make image` lacks. Build an image with a shell and the hook's tools, and set image.hasShell=true." -}}
{{- end -}}

{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
  {{- fail "serviceAccount.create=false needs serviceAccount.name." -}}
{{- end -}}

{{- range concat .Values.extraArgs .Values.cronJob.rule -}}
  {{- if regexMatch "^--(deadline|defrag-timeout)(=|$)" . -}}
    {{- fail "Set deadlineSeconds or defragTimeoutSeconds instead of their flags, so that Kubernetes' own time limits follow." -}}
  {{- end -}}
  {{- if regexMatch "^--drain(=|$)" . -}}
    {{- fail "Set guard.drain instead of --drain, so that the pod gets the capability for it." -}}
  {{- end -}}
  {{- if regexMatch "^--snapshot(=|$)" . -}}
    {{- if not (or $snapshots.claim $snapshots.hostPath) -}}
      {{- fail "A snapshot would go with its pod. Set snapshots.claim or snapshots.hostPath instead of --snapshot." -}}
    {{- else if not (regexMatch "^/snapshots(/|$)" (trimPrefix "--snapshot=" . | clean)) -}}
      {{- fail "Only /snapshots outlives the pod. Leave --snapshot out, or give it a path in there." -}}
    {{- end -}}
  {{- end -}}
  {{- if regexMatch "^--(password(=|$)|user=.*:)" . -}}
    {{- fail "Whoever may list pods can read their flags. Give the password in etcd.password.secret." -}}
  {{- end -}}
{{- end -}}
