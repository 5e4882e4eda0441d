apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "dranuma.fullname" . }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
rules:
# The Node owns the slices, and its status gives the kubelet's reservations.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
# Only the kubelet's configuration says which CPUs it reserves.
- apiGroups: [""]
  resources: [nodes/configz]
  verbs: [get]
# The daemon compares a claim with its pod when the pod starts, and after a resize. It watches
# the pods of its node, to notice a container that names a claim but was not given the hook.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
{{- if include "dranuma.reclaims" . }}
# Pods with only reclaimed CPUs are evicted when their node stays short of memory.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Claims are listed only while a change of the node's devices waits for claims to end.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, list]
# Update is the fallback for claims whose opaque config a patch would encode differently.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/status]
  verbs: [patch, update]
# From Kubernetes 1.36, this limits status writes to this driver's devices in
# claims that are allocated on the caller's node.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/driver]
  resourceNames: [dra.numa]
  verbs: ["associated-node:patch", "associated-node:update"]
# The admission policy narrows the writes to the caller's own slices.
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [get, list, watch, create, update, delete]
# OpenShift admits the daemon's host paths, user and capability only under this
# SecurityContextConstraints. On other clusters the rule matches nothing.
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [privileged]
  verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "dranuma.fullname" . }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "dranuma.fullname" . }}
subjects:
- kind: ServiceAccount
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
