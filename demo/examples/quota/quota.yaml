apiVersion: v1
kind: ResourceQuota
metadata:
  name: compute
spec:
  hard:
    requests.cpu: 4
    requests.memory: 4Gi
---
# A pod could otherwise lower its requests after its start, and keep its claim.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-resize-with-claims
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {example.com/strict-quota: "true"}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods/resize]
  validations:
  - expression: '!has(object.spec.resourceClaims)'
    message: a pod with a claim cannot be resized in this namespace; create the pod again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-resize-with-claims
spec:
  policyName: no-resize-with-claims
  validationActions: [Deny]
