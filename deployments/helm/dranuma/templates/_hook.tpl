{{/*
A Helm hook for the given .events that runs "dranuma .command" in a Job, with the rights of one RBAC .rule. It brings its
own RBAC objects and ResourceQuota, because those of the release may be gone. The Job is placed as the controller is.
With .retry, a command that fails is run again. Otherwise the Job ends before Helm's default timeout, and its log is kept
for an hour.
*/}}
{{- define "dranuma.hookJob" }}
{{- $hook := dict "helm.sh/hook" .events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $name := .name }}
{{- $root := .root }}
{{- $metadata := dict "name" $name "labels" (include "dranuma.labels" $root | fromYaml) "annotations" $hook }}
{{- $values := $root.Values.controller | default dict }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  namespace: {{ $root.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{ toYaml (list .rule) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace }}
{{- include "dranuma.criticalQuota" (dict "classes" (list $values.priorityClassName) "metadata" $metadata "namespace" $root.Release.Namespace) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed")) $metadata | toYaml | nindent 2 }}
  namespace: {{ $root.Release.Namespace }}
spec:
  {{- if not .retry }}
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  {{- end }}
  template:
    spec:
      restartPolicy: {{ ternary "OnFailure" "Never" .retry }}
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- with merge (pick $values "priorityClassName" "nodeSelector" "tolerations") (pick $root.Values "imagePullSecrets") }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        {{- include "dranuma.restrictedPod" $root | nindent 8 }}
      containers:
      - name: {{ .command }}
        image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
        imagePullPolicy: {{ $root.Values.image.pullPolicy }}
        command: [/usr/bin/dranuma]
        args: [{{ .command }}]
        {{- with $values.extraEnv }}
        env:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- with $values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
{{- end }}
