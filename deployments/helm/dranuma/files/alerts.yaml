# Prometheus alerting rules. The chart's PrometheusRule is made from this file,
# which also loads as it is. It expects the labels "job" and "node" as the
# chart's PodMonitors set them.
groups:
- name: dranuma-node
  rules:
  - alert: DranumaDaemonDown
    expr: up{job="dranuma-node"} == 0
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: The daemon does not answer.
      description: Pods with claims can neither start nor finish terminating on {{ $labels.node }}.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#the-daemon-is-down-or-not-ready
  - alert: DranumaRuntimeDisconnected
    expr: dranuma_nri_connected == 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The daemon has no NRI connection.
      description: New ordinary pods on {{ $labels.node }} are confined only after they have started.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#the-daemon-is-down-or-not-ready
  - alert: DranumaClaimOperationsFailing
    expr: sum by (node, operation) (rate(dranuma_operation_duration_seconds_count{result="error"}[5m])) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The kubelet's calls keep failing.
      description: The daemon on {{ $labels.node }} cannot {{ $labels.operation }} a claim, so a pod is stuck.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#a-pod-does-not-start-or-end
  - alert: DranumaEnforcementFailing
    expr: rate(dranuma_reconcile_errors_total[5m]) > 0
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: Cgroups cannot be read or set.
      description: Held CPUs on {{ $labels.node }} may not be exclusive.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#cgroup-values-are-wrong
  - alert: DranumaDriftRecurring
    expr: sum by (node, file) (rate(dranuma_drift_repairs_total[10m])) > 0
    for: 1h
    labels:
      severity: warning
    annotations:
      summary: Something keeps overwriting cgroup values.
      description: The daemon on {{ $labels.node }} has been restoring {{ $labels.file }} for an hour.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#cgroup-values-are-wrong
  - alert: DranumaStatusWritesFailing
    expr: rate(dranuma_status_errors_total[5m]) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The status of claims cannot be written.
      description: Claims on {{ $labels.node }} may show an old placement, or none.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#a-claim-has-no-status
  - alert: DranumaClaimDegraded
    expr: dranuma_degraded_claims{reason=~"HugepagesAtRisk|MemoryAtRisk|NotPinned"} > 0
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: A claim may not get what it was promised.
      description: Claims on {{ $labels.node }} have the warning {{ $labels.reason }}.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#a-claim-is-degraded
  - alert: DranumaNodeDegraded
    expr: dranuma_node_warning{reason=~"InvalidConfig|PublishFailed|HugepagesNotProvisioned|SamplingFailed|TuningNotRestored"} == 1
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A node does not work as configured.
      description: Node {{ $labels.node }} has the warning {{ $labels.reason }}.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#a-node-offers-less-than-expected
- name: dranuma-controller
  rules:
  - alert: DranumaControllerDown
    expr: max(up{job="dranuma-controller"}) == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica of the controller answers.
      description: Pods labelled dra.numa/align cannot be created.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#labelled-pods-are-refused
  - alert: DranumaCertificateExpiring
    expr: min(dranuma_controller_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 1h
    labels:
      severity: warning
    annotations:
      summary: The webhooks' certificate is not being renewed.
      description: A replica has no certificate, or one that ends within 14 days.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#labelled-pods-are-refused
  - alert: DranumaNetworkPlacementFailing
    expr: sum(rate(dranuma_network_errors_total[5m])) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Network-aware placement keeps failing.
      description: The controller cannot release a gated pod, or cannot write a status.
      runbook_url: https://github.com/dranuma/dranuma/blob/main/docs/user/tasks/troubleshooting.md#a-pod-stays-schedulinggated
