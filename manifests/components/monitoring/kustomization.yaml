# Metrics and alerts for the Prometheus Operator, whose CRDs must be installed, and a dashboard for Grafana.
# The nanny needs no right for them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: pod-nanny-dashboard
    files:
      - pod-nanny.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels: { grafana_dashboard: "1" }
patches:
  - target: { kind: Deployment, name: pod-nanny }
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --expose-metrics}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: metrics, containerPort: 8945}}
