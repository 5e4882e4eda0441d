{{- $values := (.Values.monitoring).podMonitor | default dict }}
{{- if $values.enabled }}
{{- $selectors := dict "node" (include "dranuma.selectorLabels" .) }}
{{- if (.Values.controller).enabled }}
{{- $_ := set $selectors "controller" (include "dranuma.controller.selectorLabels" .) }}
{{- end }}
{{- range $component, $selector := $selectors }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "dranuma.fullname" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) ($values.labels | default dict) (include "dranuma.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  podMetricsEndpoints:
  - port: http
    path: /metrics
    {{- with $values.interval }}
    interval: {{ . }}
    {{- end }}
    # The alerts and the dashboard need the labels job and node to have these values,
    # whatever the release is called.
    relabelings:
    - {action: replace, targetLabel: job, replacement: dranuma-{{ $component }}}
    - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
{{- end }}
{{- end }}
