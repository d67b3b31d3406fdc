{{- if and (.Values.podDisruptionBudget).enabled (include "pod-nanny.on" .Values.enabled) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pod-nanny.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- with .Values.podDisruptionBudget }}
  {{- if not (kindIs "invalid" .minAvailable) }}
  minAvailable: {{ toJson .minAvailable }}
  {{- else }}
  maxUnavailable: {{ kindIs "invalid" .maxUnavailable | ternary 1 .maxUnavailable | toJson }}
  {{- end }}
  {{- end }}
  # The nanny is unready while it cannot do its job, and must not block a drain then.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "pod-nanny.selector" . | nindent 6 }}
{{- end }}
