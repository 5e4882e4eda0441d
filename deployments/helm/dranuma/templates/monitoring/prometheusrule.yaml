{{- $values := (.Values.monitoring).prometheusRule | default dict }}
{{- if $values.enabled }}
{{- $disabled := $values.disabledAlerts | default list }}
{{- $groups := list }}
{{- $known := list }}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range .rules }}
{{- $known = append $known .alert }}
{{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- if $rules }}{{ $groups = append $groups (dict "name" .name "rules" $rules) }}{{ end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $known) }}
{{- fail (printf "monitoring.prometheusRule.disabledAlerts has %q, which is no alert; choose from %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (dict) ($values.labels | default dict) (include "dranuma.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
