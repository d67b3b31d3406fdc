apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pod-nanny-view-sizings
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [pod-nanny.io]
    resources: [sizings]
    verbs: [get, list, watch]
