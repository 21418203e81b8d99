{{- $namespace := include "berth.sandboxNamespace" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: {{ $namespace }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, watch, delete] }
  # A WebSocket opens with a GET, but counts as creating too.
  - { apiGroups: [""], resources: [pods/exec], verbs: [get, create] }
  # To say why a Pod did not start.
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, list, patch, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
  namespace: {{ $namespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }} }
subjects:
  - { kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }} }
