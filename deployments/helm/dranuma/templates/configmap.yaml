apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- merge (dict "apiVersion" "dra.numa/v1alpha1" "kind" "NodeConfig") (.Values.nodeConfig | default dict) | toYaml | nindent 4 }}
