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

  {{- $guarded := not (regexMatch "^0+[a-z]*$" (toString .oomGuard)) }}
  {{- range .containers }}
    {{- range . }}
      {{- range $key, $_ := . }}{{ $_ := set $amounts $key true }}{{ end }}
    {{- end }}
    {{- if and .memory $guarded }}
      {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list")) }}
    {{- end }}
  {{- end }}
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
{{- if or $amounts.perNode $amounts.perCore }}
  {{- $filter := .Values.nodes | default dict }}
  {{- $plain := empty (or $amounts.perCore $filter.selector $filter.skip $filter.skipTaints) }}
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
{{- end }}
{{- range $namespace, $own := $inPlaceRules }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "-in-place" "namespace" $namespace "rules" $own) }}
{{- end }}
{{- if .Values.highAvailability }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $own := list (merge (dict "verbs" (list "create")) $leases) (merge (dict "resourceNames" (list (include "pod-nanny.lease" .)) "verbs" (list "get" "update")) $leases) }}
{{- include "pod-nanny.grant" (dict "root" $ "suffix" "-leader-election" "namespace" .Release.Namespace "rules" $own) }}
{{- end }}
