{{- range $tier := list "dedicated" "l3" "efficiency" "isolated" "far-memory" }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ if ne $tier "dedicated" }}{{ $tier }}.{{ end }}dra.numa
  labels:
    {{- include "dranuma.labels" $ | nindent 4 }}
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.numa" && device.attributes["dra.numa"].tier == "{{ $tier }}"
{{- end }}
