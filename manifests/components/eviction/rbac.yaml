apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pod-nanny-eviction
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pod-nanny-eviction
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-nanny-eviction }
subjects:
  - { kind: ServiceAccount, name: pod-nanny }
