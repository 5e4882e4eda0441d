{{- /*
This Helm hook lifts the scheduling gates that are left on pods when the chart is
uninstalled, or network-aware placement is turned off. The hook runs after the webhook
is deleted, so that no more pods are gated. The controller's RBAC objects and the
ResourceQuota may be gone by then too, so the hook has its own.

An upgrade detects that it is turning the feature off by looking up the controller's
ClusterRole for the feature. If the hook then fails, its Job remains, and the next
upgrade runs the hook again because it finds that Job.
*/}}
{{- $name := include "dranuma.ungate.fullname" . }}
{{- $events := "" }}
{{- if include "dranuma.network.enabled" . }}
{{- $events = "post-delete" }}
{{- else if and .Release.IsUpgrade (or (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "dranuma.network.fullname" .)) (lookup "batch/v1" "Job" .Release.Namespace $name)) }}
{{- $events = "post-upgrade,post-rollback" }}
{{- end }}
{{- if $events }}
{{- $hook := dict "helm.sh/hook" $events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "labels" (include "dranuma.labels" . | fromYaml) "annotations" $hook }}
{{- $values := .Values.controller | default dict -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, patch]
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
  namespace: {{ .Release.Namespace }}
{{- include "dranuma.criticalQuota" (dict "classes" (list $values.priorityClassName) "metadata" $metadata "namespace" .Release.Namespace) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $metadata | toYaml | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- with merge (pick $values "priorityClassName" "nodeSelector" "tolerations") (pick .Values "imagePullSecrets") }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        {{- include "dranuma.restrictedPod" . | nindent 8 }}
      containers:
      - name: ungate
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/usr/bin/dranuma]
        args: [ungate]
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
