# Two replicas, on different nodes where possible, of which the holder of a Lease acts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: { kind: Deployment, name: pod-nanny }
    patch: |
      - {op: replace, path: /spec/replicas, value: 2}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-election-enable}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-election-lease-name=pod-nanny}
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels: {app.kubernetes.io/name: pod-nanny, app.kubernetes.io/instance: pod-nanny}
