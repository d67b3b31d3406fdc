{{- if and (include "pod-nanny.on" .Values.enabled) (include "pod-nanny.usesSizings" .) }}
{{- /* Several releases share the CRD. Whichever comes first installs it, and it stays when they go, with what was learnt. */}}
{{- $definition := .Files.Get "files/sizings.yaml" | fromYaml }}
{{- $present := lookup $definition.apiVersion $definition.kind "" $definition.metadata.name }}
{{- $owner := dig "metadata" "annotations" (dict) ($present | default dict) }}
{{- $isOurs := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if and (include "pod-nanny.on" (.Values.sizings).installCrd) (or (not $present) $isOurs) }}
{{- $metadata := dict "root" . "name" $definition.metadata.name "namespace" "" "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ set $definition "metadata" (include "pod-nanny.metadata" $metadata | fromYaml) | toYaml }}
{{- end }}
{{- if include "pod-nanny.on" (.Values.rbac).create }}
{{- $name := printf "%s-view-sizings-from-%s" (include "pod-nanny.name" .) .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "pod-nanny.metadata" (dict "root" . "name" $name "namespace" "" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 2 }}
rules:
  - {apiGroups: [pod-nanny.io], resources: [sizings], verbs: [get, list, watch]}
{{- end }}
{{- end }}
