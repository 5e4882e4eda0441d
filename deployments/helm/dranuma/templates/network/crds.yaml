{{- /*
The CRDs are a template because a chart's crds directory cannot depend on a value.
A CRD that something else installed is left alone. The CRDs that this chart installs
are kept on uninstall, because deleting a CRD deletes all of its objects.
*/}}
{{- if and (include "dranuma.network.enabled" .) .Values.networkAware.installCRDs }}
{{- range $path, $_ := .Files.Glob "files/*.crd.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $installed := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := ($installed.metadata).annotations | default dict }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $installed) $ours }}
{{- $_ := set $crd.metadata "labels" (include "dranuma.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
