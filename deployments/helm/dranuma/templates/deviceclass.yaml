{{- /* $classes maps the name of each DeviceClass to the end of its CEL selector: the tier, and any further conditions. */}}
{{- $classes := dict "dra.numa" `"dedicated"` }}
{{- range list "l3" "efficiency" "isolated" "far-memory" }}
{{- $_ := set $classes (printf "%s.dra.numa" .) (quote .) }}
{{- end }}
{{- if include "dranuma.reclaims" . }}
{{- $_ := set $classes "reclaimed.dra.numa" `"reclaimed"` }}
{{- end }}
{{- if (.Values.quiet).enabled }}
{{- $_ := set $classes "quiet.dra.numa" `"dedicated"` }}
{{- end }}
{{- /* The selector checks has() first, because devices of an older daemon lack the attribute, and a selector that fails on one node keeps the pod off all nodes. */}}
{{- $narrowed := `%[1]q && has(device.attributes["dra.numa"].%[2]s) && device.attributes["dra.numa"].%[2]s == %[3]q` }}
{{- range prepend (.Values.nodeGroups | default list) (pick .Values "nodeConfig") }}
{{- range (.nodeConfig).pools }}
{{- $_ := set $classes (printf "%s.pool.dra.numa" .name) (printf $narrowed "shared" "pool" .name) }}
{{- end }}
{{- range (.nodeConfig).roles }}
{{- $_ := set $classes (printf "%s.role.dra.numa" .name) (printf $narrowed "dedicated" "role" .name) }}
{{- end }}
{{- end }}
{{- range $name, $condition := $classes }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ $name }}
  labels:
    {{- include "dranuma.labels" $ | nindent 4 }}
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.numa" && device.attributes["dra.numa"].tier == {{ $condition }}
  {{- if eq $name "quiet.dra.numa" }}
  config:
  - opaque:
      driver: dra.numa
      parameters:
        apiVersion: dra.numa/v1alpha1
        kind: ClaimConfig
        tuning: {interrupts: Move, loadBalancing: Disabled, wakeLatency: 0s}
  {{- end }}
{{- end }}
