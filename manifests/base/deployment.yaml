apiVersion: apps/v1
kind: Deployment
metadata:
  name: pod-nanny
  labels:
    app.kubernetes.io/name: pod-nanny
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pod-nanny
      app.kubernetes.io/instance: pod-nanny
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pod-nanny
        app.kubernetes.io/instance: pod-nanny
    spec:
      serviceAccountName: pod-nanny
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pod-nanny
          # No image is published: build one, and set its name as docs/install.md shows.
          image: localhost/pod-nanny:0.1.0
          command: [/pod_nanny]
          args:
            - --policy=/etc/pod-nanny/policy.yaml
          ports:
            - name: health
              containerPort: 8080
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            initialDelaySeconds: 10
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          # From docs/performance.md.
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 192Mi }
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
            name: pod-nanny
