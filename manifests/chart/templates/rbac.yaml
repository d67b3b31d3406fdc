apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pod-nanny.name" . }}
  namespace: {{ .Release.Namespace | quote }}

{{- $amounts := dict }}
{{- $rules := dict }}
{{- $inPlaceRules := dict }}
{{- range .Values.targets }}
  {{- $namespace := .namespace | default $.Release.Namespace | toString }}
  {{- $mode := .resizeMode | default "recreate" }}
  {{- $resource := include "pod-nanny.resource" (splitList "/" .workload | first) }}
  {{- $verbs := eq $mode "in-place" | ternary (list "get") (list "get" "patch") }}
  {{- $own := get $rules $namespace | default list }}
  {{- $own = append $own (dict "apiGroups" (list "apps") "resources" (list $resource) "resourceNames" (splitList "/" .workload | rest) "verbs" $verbs) }}

  {{- range .containers }}
    {{- range . }}
      {{- range $key, $_ := . }}{{ $_ := set $amounts $key true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "pods" "limitranges" "resourcequotas") "verbs" (list "list")) }}
  {{- $_ := set $rules $namespace (append $own (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create"))) }}

  {{- if ne $mode "recreate" }}
    {{- $own = get $inPlaceRules $namespace | default list }}
    {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch")) }}
    {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "pods/resize") "verbs" (list "patch")) }}
    {{- if eq $resource "deployments" }}
      {{- $own = append $own (dict "apiGroups" (list "apps") "resources" (list "replicasets") "verbs" (list "list")) }}
    {{- end }}
    {{- $_ := set $inPlaceRules $namespace $own }}
  {{- end }}
{{- end }}

{{- $census := list }}
{{- /* Even a target that counts no nodes looks at them, to see whether it would still fit one. */}}
{{- if .Values.targets }}
  {{- $filter := .Values.nodes | default dict }}
  {{- $plain := empty (or $amounts.perCore (and $amounts.perNode (or $filter.selector $filter.skip $filter.skipTaints))) }}
  {{- $census = append $census (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" ($plain | ternary (list "list") (list "list" "watch"))) }}
{{- end }}
{{- if or $amounts.perPod $amounts.perContainer }}
  {{- $census = append $census (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch")) }}
{{- end }}

{{- if $census }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "" "namespace" "" "rules" $census) }}
{{- end }}
{{- range $namespace, $own := $rules }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "" "namespace" $namespace "rules" $own) }}
{{- if $.Values.eviction }}
{{- $evict := dict "apiGroups" (list "") "resources" (list "pods/eviction") "verbs" (list "create") }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "-eviction" "namespace" $namespace "rules" (list $evict)) }}
{{- end }}
{{- end }}
{{- range $namespace, $own := $inPlaceRules }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "-in-place" "namespace" $namespace "rules" $own) }}
{{- end }}
{{- if .Values.highAvailability }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $own := list (merge (dict "verbs" (list "create")) $leases) (merge (dict "resourceNames" (list (include "pod-nanny.lease" .)) "verbs" (list "get" "update")) $leases) }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "-leader-election" "namespace" .Release.Namespace "rules" $own) }}
{{- end }}
