{{- define "pod-nanny.name" -}}
{{ contains "pod-nanny" .Release.Name | ternary .Release.Name (printf "%s-pod-nanny" .Release.Name) }}
{{- end }}

{{- define "pod-nanny.lease" -}}
{{ .Values.leaseName | default (include "pod-nanny.name" .) }}
{{- end }}

{{- define "pod-nanny.selector" -}}
app.kubernetes.io/name: pod-nanny
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A role and its binding to the nanny. Takes the root, a name suffix, a namespace (empty for the cluster) and rules. */}}
{{- define "pod-nanny.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := print (include "pod-nanny.name" .root) .suffix }}
{{- $metadata := empty .namespace | ternary (dict "name" $name) (dict "name" $name "namespace" .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml (uniq .rules) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "pod-nanny.name" .root }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* The API resource of a kind, in any spelling that the nanny takes. */}}
{{- define "pod-nanny.resource" -}}
{{- $kind := lower . | trimSuffix ".apps" }}
{{- $short := dict "deploy" "deployments" "sts" "statefulsets" "ds" "daemonsets" "rs" "replicasets" "rc" "replicationcontrollers" }}
{{- $resource := get $short $kind | default (printf "%ss" (trimSuffix "s" $kind)) }}
{{- if not (has $resource (values $short)) }}
{{- fail (printf "targets: %q is not a kind of workload; use deployment, statefulset, daemonset or replicaset" .) }}
{{- end }}
{{- $resource }}
{{- end }}
