apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics-server
spec:
  selector:
    matchLabels:
      k8s-app: metrics-server
  template:
    metadata:
      labels:
        k8s-app: metrics-server
    spec:
      serviceAccountName: metrics-server
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        # It has no `resources`, so applying this file again does not undo a resize.
        - name: metrics-server
          image: registry.k8s.io/metrics-server/metrics-server:v0.8.1
          args:
            - --cert-dir=/tmp
            - --secure-port=10250
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
            - --kubelet-use-node-status-port
          ports:
            - name: https
              containerPort: 10250
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
        # It has no readiness probe: an unready sidecar would take metrics-server out of its Service.
        - name: pod-nanny
          image: localhost/pod-nanny:0.1.0
          command: [/pod_nanny]
          args:
            - --deployment=metrics-server
            - --container=metrics-server
            - --cpu=40m
            - --extra-cpu=0.5m
            - --memory=40Mi
            - --extra-memory=4Mi
            - --estimator=exponential
            - --threshold=5
          env:
            - name: MY_POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
            initialDelaySeconds: 10
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: tmp
          emptyDir: {}
