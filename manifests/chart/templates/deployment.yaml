apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "pod-nanny.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: pod-nanny
spec:
  replicas: {{ .Values.highAvailability | ternary 2 1 }}
  selector:
    matchLabels: {{- include "pod-nanny.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "pod-nanny.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "pod-nanny.name" . }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if .Values.highAvailability }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pod-nanny.selector" . | nindent 14 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pod-nanny
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [/pod_nanny]
          args:
            - --policy=/etc/pod-nanny/policy.yaml
            {{- if .Values.highAvailability }}
            - --leader-election-enable
            - --leader-election-lease-name={{ include "pod-nanny.lease" . }}
            {{- end }}
            {{- if .Values.monitoring }}
            - --expose-metrics
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: health
              containerPort: 8080
            {{- if .Values.monitoring }}
            - name: metrics
              containerPort: 8945
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 10
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: policy
              mountPath: /etc/pod-nanny
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: {{ include "pod-nanny.name" . }}
