{{- define "dranuma.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The base name of the chart's objects. DeviceClasses have fixed names instead, because users' manifests refer to them. */}}
{{- define "dranuma.fullname" -}}
{{- $name := include "dranuma.name" . }}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "dranuma.selectorLabels" -}}
app.kubernetes.io/name: {{ include "dranuma.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: node
{{- end }}

{{- define "dranuma.labels" -}}
app.kubernetes.io/name: {{ include "dranuma.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* "true" or "false", for a switch of a node config. The list has the spellings of true that the daemon accepts. */}}
{{- define "dranuma.switch" -}}
{{ has (toString . | trim | lower) (list "true" "yes" "on") }}
{{- end }}

{{/* Not empty if any node config sets "reclaimed". */}}
{{- define "dranuma.reclaims" -}}
{{- range prepend (.Values.nodeGroups | default list) (pick .Values "nodeConfig") }}
{{- if eq (include "dranuma.switch" (.nodeConfig).reclaimed) "true" }}true{{ end }}
{{- end }}
{{- end }}

{{/*
A ResourceQuota for the critical priority classes, if one of .classes is critical. GKE admits their pods outside
kube-system only under such a quota. Its limit is out of reach, so other clusters can have it too.
*/}}
{{- define "dranuma.criticalQuota" -}}
{{- if or (has "system-node-critical" .classes) (has "system-cluster-critical" .classes) }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- toYaml .metadata | nindent 2 }}
  namespace: {{ .namespace }}
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}
{{- end }}

{{/* The securityContext of a pod that needs no privileges. OpenShift assigns such a pod's user, and refuses a fixed one. */}}
{{- define "dranuma.restrictedPod" -}}
runAsNonRoot: true
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
runAsUser: 65532
runAsGroup: 65532
{{- end }}
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* The NodeConfig with the given fields. protectMemory is true unless they set it. */}}
{{- define "dranuma.nodeConfig" -}}
{{- $config := merge (dict "apiVersion" "dra.numa/v1alpha1" "kind" "NodeConfig") (. | default dict) }}
{{- if kindIs "invalid" $config.protectMemory }}{{ $_ := set $config "protectMemory" true }}{{ end }}
{{- toYaml $config }}
{{- end }}
