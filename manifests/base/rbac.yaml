apiVersion: v1
kind: ServiceAccount
metadata:
  name: pod-nanny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pod-nanny
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pod-nanny
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-nanny }
subjects:
  - { kind: ServiceAccount, name: pod-nanny }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pod-nanny
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [metrics-server]
    verbs: [get, patch]
  # Optional: to look before a resize, and to watch it land.
  - apiGroups: [""]
    resources: [pods, limitranges, resourcequotas]
    verbs: [list]
  # Optional.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pod-nanny
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-nanny }
subjects:
  - { kind: ServiceAccount, name: pod-nanny }
