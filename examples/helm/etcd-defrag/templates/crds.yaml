{{- /*
Adds the CRDs that are missing, and upgrades those that this release added. Cozystack has CRDs of
the same names, which must stay as they are. That rules out a crds/ folder, whose files Helm 4
applies over existing ones. Where Helm cannot see the cluster, as in `helm template`, it adds none.
*/ -}}
{{- if and .Values.crds.install (lookup "v1" "Namespace" "" "kube-system") }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing }}
{{- if or (not $existing) (and (eq $release $.Release.Name) (eq $namespace $.Release.Namespace)) }}
---
{{- /* Deleting a CRD would delete every run and policy, other releases' too. */}}
{{ merge $crd (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
