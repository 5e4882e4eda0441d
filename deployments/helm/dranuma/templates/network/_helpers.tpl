{{/* Not empty if network-aware placement is on. */}}
{{- define "dranuma.network.enabled" -}}
{{- if (.Values.networkAware).enabled }}
{{- if not (.Values.controller).enabled }}{{ fail "networkAware.enabled needs controller.enabled=true" }}{{ end -}}
true
{{- end }}
{{- end }}

{{/* The name of the ClusterRole that the controller has while network-aware placement is on. */}}
{{- define "dranuma.network.fullname" -}}
{{ include "dranuma.controller.fullname" . }}-network
{{- end }}

{{- define "dranuma.ungate.fullname" -}}
{{ include "dranuma.fullname" . | trunc 56 | trimSuffix "-" }}-ungate
{{- end }}
