apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: numa-caps.example.com
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: [v1]
      resources: [resourceclaims, resourceclaimtemplates]
      # Neither kind's spec can change, and older claims must stay free to end.
      operations: [CREATE]
  variables:
  # These three are the ones to edit.
  - name: classes
    expression: "['latency.example.com', 'throughput.example.com']"
  - name: caps
    expression: "{'cpu': '8', 'memory': '16Gi', 'hugepages2Mi': '1Gi'}"
  # What the scheduler may round an amount up to: with wholeCores, a core of 2 CPUs.
  - name: steps
    expression: "{'cpu': 2, 'memory': 1024 * 1024, 'hugepages2Mi': 2 * 1024 * 1024}"

  - name: spec
    expression: "request.kind.kind == 'ResourceClaim' ? dyn(object).spec : dyn(object).spec.spec"
  # For each request, the choices that the scheduler has.
  - name: requests
    expression: >-
      (variables.spec.?devices.?requests.orValue(null) == null ? [] : variables.spec.devices.requests).map(r,
        (has(r.exactly) ? [r.exactly] : r.firstAvailable).map(choice, {
          'class': dyn(choice.deviceClassName),
          'mode': dyn(choice.allocationMode),
          'count': dyn(choice.?count.orValue(1)),
          'amounts': dyn(choice.?capacity.?requests.orValue({}))
        }))
  # The capacities whose cap is passed if each request gets its largest choice.
  - name: exceeded
    expression: >-
      variables.caps.filter(name,
        variables.requests.map(choices,
          choices.map(choice,
            int(choice.count) * variables.steps[name] *
            ((quantity(choice.amounts[?name].orValue('0')).asInteger() + variables.steps[name] - 1) / variables.steps[name])
          ).max()
        ).sum() > quantity(variables.caps[name]).asInteger())
  validations:
  - expression: variables.requests.all(choices, choices.all(choice, choice.class in variables.classes))
    messageExpression: "'use one of the classes ' + variables.classes.join(', ')"
  - expression: variables.requests.all(choices, choices.all(choice, choice.mode == 'ExactCount'))
    message: allocationMode All has no bound; give a count
  - expression: >-
      variables.requests.all(choices, choices.all(choice, choice.amounts.all(name,
        name in variables.caps && quantity(choice.amounts[name]).isInteger() && quantity(choice.amounts[name]).asInteger() >= 0)))
    messageExpression: "'request only whole amounts, none negative, of ' + variables.caps.map(name, name).join(', ')"
  - expression: size(variables.exceeded) == 0
    messageExpression: >-
      'a claim may take at most ' + variables.exceeded.map(name, name + ': ' + variables.caps[name]).join(', ') +
      ', over all its requests and devices'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: numa-caps.example.com
spec:
  policyName: numa-caps.example.com
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {example.com/numa-caps: "true"}
