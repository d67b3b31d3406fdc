# Lets the nanny read what pods use, for a policy with `learn`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
