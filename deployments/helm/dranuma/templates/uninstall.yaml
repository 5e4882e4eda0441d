{{- /*
This Helm hook makes "helm uninstall" fail while claims have the driver's devices. Their pods could not
finish terminating without the daemon.

The lookup finds nothing if the chart is rendered without a cluster. Such output is often applied as it
is, and would then run the Job at every install.
*/}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $name := printf "%s-check-uninstall" (include "dranuma.fullname" . | trunc 47 | trimSuffix "-") }}
{{- $rule := dict "apiGroups" (list "resource.k8s.io") "resources" (list "resourceclaims") "verbs" (list "list") }}
{{- include "dranuma.hookJob" (dict "root" . "name" $name "events" "pre-delete" "command" "check-uninstall" "rule" $rule "retry" false) }}
{{- end }}
