{{- if and .Values.monitoring (include "pod-nanny.on" .Values.enabled) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "pod-nanny.metadata" (dict "root" . "labels" (.Values.podMonitor).labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "pod-nanny.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "pod-nanny.metadata" (dict "root" . "labels" (.Values.prometheusRule).labels) | nindent 2 }}
{{- /* The Prometheus Operator names a job after its PodMonitor. */}}
{{- $job := (.Values.prometheusRule).job | default (printf "%s/%s" .Release.Namespace (include "pod-nanny.name" .)) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job=~".*"` (printf "job=%q" $job) | replace "docs/runbook.md" ((.Values.prometheusRule).runbookUrl | default "docs/runbook.md") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
{{- $labels := (.Values.dashboard).labels | default (dict "grafana_dashboard" "1") }}
metadata: {{- include "pod-nanny.metadata" (dict "root" . "name" (print (include "pod-nanny.name" .) "-dashboard") "labels" $labels) | nindent 2 }}
data:
  pod-nanny.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
