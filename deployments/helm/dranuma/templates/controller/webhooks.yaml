{{- if (.Values.controller).enabled }}
{{- $name := include "dranuma.controller.fullname" . }}
{{- $service := dict "namespace" .Release.Namespace "name" $name "port" .Values.controller.webhookPort }}
{{- $injection := dict }}
{{- if .Values.controller.certManager.enabled }}
{{- $injection = dict "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  {{- with $injection }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
- name: align.dra.numa
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      {{- merge (dict "path" "/align") $service | toYaml | nindent 6 }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  objectSelector:
    matchLabels:
      dra.numa/align: "true"
  # A pod that asked to be aligned must not run unaligned.
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  # A container that a later webhook injects is converted too.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 15
- name: label.dra.numa
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      {{- merge (dict "path" "/align") $service | toYaml | nindent 6 }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  objectSelector:
    matchExpressions:
    - {key: dra.numa/align, operator: Exists}
    - {key: dra.numa/align, operator: NotIn, values: ["true", "false"]}
  # Such a pod gets only a warning about its label.
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 2
{{- if include "dranuma.network.enabled" . }}
- name: gate.dra.numa
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      {{- merge (dict "path" "/gate") $service | toYaml | nindent 6 }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  objectSelector:
    matchExpressions:
    - {key: appgroup.diktyo.x-k8s.io, operator: Exists}
  # A pod that runs far from its peers is better than one that does not run.
  failurePolicy: Ignore
  sideEffects: None
  # A later webhook may give the pod a node, and such a pod must have no gate.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 5
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  {{- with $injection }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
- name: validate.dra.numa
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      {{- merge (dict "path" "/validate") $service | toYaml | nindent 6 }}
  rules:
  # Claims and templates have immutable specs, so their updates need no check.
  - apiGroups: [resource.k8s.io]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [resourceclaims, resourceclaimtemplates]
  - apiGroups: [resource.k8s.io]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [deviceclasses]
  matchConditions:
  # Skip a claim that Kubernetes makes for a pod. Its template was already checked,
  # and the pod's start should not wait for this webhook.
  - name: not-made-for-a-pod
    expression: '!object.metadata.?annotations[?"resource.kubernetes.io/pod-claim-name"].hasValue()'
  - name: has-our-config-or-a-capacity
    expression: >-
      [has(object.spec.spec) ? object.spec.spec.?devices.orValue({}) : object.spec.?devices.orValue(object.spec)].exists(devices,
        devices.?config.orValue([]).exists(c, c.?opaque.?driver.orValue("") == "dra.numa") ||
        devices.?requests.orValue([]).exists(r,
          r.?exactly.?capacity.hasValue() || r.?firstAvailable.orValue([]).exists(s, has(s.capacity))))
  # The conditions above also match some claims for other drivers, and those claims
  # must be admitted while the controller is down.
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 5
{{- end }}
