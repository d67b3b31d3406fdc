# Lets the nanny evict a StatefulSet's pod that is stuck at a size that it cannot run at.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
