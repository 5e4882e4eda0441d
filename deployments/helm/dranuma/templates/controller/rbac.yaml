{{- if (.Values.controller).enabled }}
{{- $name := include "dranuma.controller.fullname" . }}
{{- $issues := not .Values.controller.certManager.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
rules:
# The controller watches labelled pods to learn which templates are still needed.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates]
  verbs: [get, list, watch, create, update, delete]
# The controller reads these to learn whether a request, or a claim that a pod
# already has, is for this driver.
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims]
  verbs: [get]
# The slices say on how many NUMA nodes the devices of a device plugin are.
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch]
{{- if $issues }}
# The controller tells the API server which certificate to trust.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ $name }}]
  verbs: [get, patch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
rules:
# Leader election. RBAC cannot limit a creation to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ $name }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- if $issues }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $name }}]
  verbs: [get, update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
{{- end }}
