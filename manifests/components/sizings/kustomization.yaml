# The CRD for observed and selected targets. `pod_nanny check` prints the rights that the nanny itself needs for them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - definition.yaml
  - view.yaml
