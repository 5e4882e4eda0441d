{{- include "dranuma.validateNodeConfigs" . }}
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
    {{- include "dranuma.nodeConfig" .Values.nodeConfig | nindent 4 }}
  {{- range .Values.nodeGroups }}
  {{- $group := dict "nodeSelector" .nodeSelector "config" (printf "group-%s.yaml" .name) }}
  {{- range $groups }}
  {{- if eq .config $group.config }}{{ fail (printf "two nodeGroups would be %s; give each its own name" .config) }}{{ end }}
  {{- end }}
  {{- $groups = append $groups $group }}
  {{ $group.config }}: |
    {{- include "dranuma.nodeConfig" .nodeConfig | nindent 4 }}
  {{- end }}
  groups.yaml: |
    {{- toYaml $groups | nindent 4 }}
