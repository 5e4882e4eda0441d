{{- if include "dranuma.network.enabled" . }}
{{- $name := include "dranuma.network.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
rules:
# One patch lifts a pod's gate and gives it its affinity.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [nodes, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The Diktyo project's CRDs have no status subresource, so with them the controller
# patches the object itself.
- apiGroups: [appgroup.diktyo.x-k8s.io]
  resources: [appgroups, appgroups/status]
  verbs: [list, watch, patch]
- apiGroups: [networktopology.diktyo.x-k8s.io]
  resources: [networktopologies, networktopologies/status]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ include "dranuma.controller.fullname" . }}
  namespace: {{ .Release.Namespace }}
{{- end }}
