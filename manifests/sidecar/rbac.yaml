apiVersion: v1
kind: ServiceAccount
metadata:
  name: metrics-server
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metrics-server-nanny
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metrics-server-nanny
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metrics-server-nanny }
subjects:
  - { kind: ServiceAccount, name: metrics-server }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: metrics-server-nanny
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
  name: metrics-server-nanny
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: metrics-server-nanny }
subjects:
  - { kind: ServiceAccount, name: metrics-server }
