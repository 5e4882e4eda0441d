{{- if (.Values.controller).enabled }}
{{- $name := include "dranuma.controller.fullname" . }}
{{- $certManager := .Values.controller.certManager }}
{{- if not $certManager.enabled }}
{{- if $certManager.issuerRef }}{{ fail "controller.certManager.issuerRef needs controller.certManager.enabled=true" }}{{ end -}}
# The controller fills this in, so every rendering of the chart is the same.
apiVersion: v1
kind: Secret
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
{{- else -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  secretName: {{ $name }}-tls
  dnsNames:
  - {{ $name }}.{{ .Release.Namespace }}.svc
  issuerRef:
    {{- $certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- if not $certManager.issuerRef }}
  # The API server trusts a renewed certificate before the kubelet has handed it
  # to the pods. With the same subject and key, it vouches for the old one too.
  commonName: {{ $name }}
  isCA: true
  privateKey:
    rotationPolicy: Never
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
{{- end }}
