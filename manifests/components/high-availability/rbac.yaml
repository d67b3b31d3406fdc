apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pod-nanny-leader-election
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [pod-nanny]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pod-nanny-leader-election
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-nanny-leader-election }
subjects:
  - { kind: ServiceAccount, name: pod-nanny }
