{{/* The name of the controller's objects, cut to fit the 63 characters of a Service's name. */}}
{{- define "dranuma.controller.fullname" -}}
{{ include "dranuma.fullname" . | trunc 52 | trimSuffix "-" }}-controller
{{- end }}

{{- define "dranuma.controller.selectorLabels" -}}
app.kubernetes.io/name: {{ include "dranuma.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: controller
{{- end }}

{{/* The name and labels of one of the controller's objects. */}}
{{- define "dranuma.controller.metadata" -}}
name: {{ include "dranuma.controller.fullname" . }}
labels:
  {{- include "dranuma.labels" . | nindent 2 }}
  app.kubernetes.io/component: controller
{{- end }}

{{/* The value of the controller's --node-allocatable-mapping. A pod is converted before it has a node, so with "auto" all node configs must agree. */}}
{{- define "dranuma.controller.mapping" -}}
{{- $mapping := .Values.controller.nodeAllocatableMapping }}
{{- if eq (toString $mapping) "auto" }}
{{- $mapping = include "dranuma.switch" (.Values.nodeConfig).nodeAllocatableMapping }}
{{- range .Values.nodeGroups }}
{{- if ne (include "dranuma.switch" .nodeConfig.nodeAllocatableMapping) $mapping }}
{{- fail (printf "node group %s and nodeConfig differ in nodeAllocatableMapping; set controller.nodeAllocatableMapping to true or false, as on the nodes that run labelled pods" .name) }}
{{- end }}
{{- end }}
{{- end }}
{{- $mapping }}
{{- end }}
