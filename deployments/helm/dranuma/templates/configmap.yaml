{{- include "dranuma.validateNodeConfigs" . }}
{{- $kind := dict "apiVersion" "dra.numa/v1alpha1" "kind" "NodeConfig" }}
{{- /* A config's own protectMemory wins over this default, even if it is false. */}}
{{- $defaults := dict "protectMemory" true }}
{{- $groups := list -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- mergeOverwrite (deepCopy $defaults) (.Values.nodeConfig | default dict) $kind | toYaml | nindent 4 }}
  {{- range .Values.nodeGroups }}
  {{- $group := dict "nodeSelector" .nodeSelector "config" (printf "group-%s.yaml" .name) }}
  {{- range $groups }}
  {{- if eq .config $group.config }}{{ fail (printf "two nodeGroups would be %s; give each its own name" .config) }}{{ end }}
  {{- end }}
  {{- $groups = append $groups $group }}
  {{ $group.config }}: |
    {{- mergeOverwrite (deepCopy $defaults) .nodeConfig $kind | toYaml | nindent 4 }}
  {{- end }}
  groups.yaml: |
    {{- toYaml $groups | nindent 4 }}
