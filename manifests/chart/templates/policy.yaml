{{- if include "pod-nanny.on" .Values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "pod-nanny.metadata" (dict "root" .) | nindent 2 }}
data:
  policy.yaml: |
    apiVersion: pod-nanny/v1
    kind: NannyPolicy
    {{- with .Values.nodes }}
    nodes: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with .Values.defaults }}
    defaults: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with .Values.maxConcurrentRollouts }}
    maxConcurrentRollouts: {{ . }}
    {{- end }}
    targets: {{- include "pod-nanny.targets" . | fromJsonArray | toYaml | nindent 6 }}
{{- end }}
