{{- $classes := list .Values.priorityClassName }}
{{- if (.Values.controller).enabled }}{{ $classes = append $classes .Values.controller.priorityClassName }}{{ end }}
{{- $metadata := dict "name" (include "dranuma.fullname" .) "labels" (include "dranuma.labels" . | fromYaml) }}
{{- include "dranuma.criticalQuota" (dict "classes" $classes "metadata" $metadata "namespace" .Release.Namespace) }}
