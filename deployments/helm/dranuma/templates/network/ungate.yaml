{{- /*
This Helm hook lifts the scheduling gates that are left on pods when the chart is
uninstalled, or network-aware placement is turned off. The hook runs after the webhook
is deleted, so that no more pods are gated.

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
{{- $rule := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "patch") }}
{{- include "dranuma.hookJob" (dict "root" . "name" $name "events" $events "command" "ungate" "rule" $rule "retry" true) }}
{{- end }}
