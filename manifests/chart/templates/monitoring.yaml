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
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
