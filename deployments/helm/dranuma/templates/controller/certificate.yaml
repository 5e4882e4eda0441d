{{- if (.Values.controller).enabled }}
{{- $name := include "dranuma.controller.fullname" . }}
{{- $certManager := .Values.controller.certManager }}
{{- if not $certManager.enabled }}
{{- if $certManager.issuerRef }}{{ fail "controller.certManager.issuerRef needs controller.certManager.enabled=true" }}{{ end -}}
# The controller writes its certificate to this Secret. Generating one here would make
# every rendering of the chart different.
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
  # The API server gets a renewed certificate as its caBundle before the kubelet has
  # updated the pods' copy. Keeping the subject and the key makes the new caBundle
  # valid for the old certificate too.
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
