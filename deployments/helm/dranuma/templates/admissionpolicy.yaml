# RBAC cannot tell one node's daemon from another's, but the token of a pod
# names its node. This policy lets a daemon write only its own node's ResourceSlices.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "dranuma.fullname" . }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [resourceslices]
  matchConditions:
  - name: is-the-daemon
    expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "dranuma.fullname" . }}"
  variables:
  - name: node
    expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
  # A slice's driver and node are immutable, so an update needs only one version checked.
  - name: slice
    expression: 'request.operation == "DELETE" ? oldObject : object'
  validations:
  - expression: variables.node != ""
    reason: Forbidden
    message: only a token that is bound to a node may write ResourceSlices
  - expression: variables.slice.spec.?nodeName.orValue("") == variables.node
    reason: Forbidden
    messageExpression: '"the daemon of node " + variables.node + " may write only the ResourceSlices of that node"'
  - expression: variables.slice.spec.driver == "dra.numa"
    reason: Forbidden
    message: the daemon may write only the ResourceSlices of the driver dra.numa
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "dranuma.fullname" . }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
spec:
  policyName: {{ include "dranuma.fullname" . }}
  validationActions: [Deny]
