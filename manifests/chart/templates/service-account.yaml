{{- if and (include "pod-nanny.on" .Values.enabled) (include "pod-nanny.on" (.Values.serviceAccount).create) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "pod-nanny.metadata" (dict "root" . "name" (include "pod-nanny.serviceAccount" .) "annotations" (.Values.serviceAccount).annotations) | nindent 2 }}
{{- end }}
