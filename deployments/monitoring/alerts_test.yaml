# Cases for "promtool test rules". Each lists every alert that fires at a time.
rule_files:
- ../helm/dranuma/files/alerts.yaml
evaluation_interval: 1m
tests:
- name: a daemon that stays down fires, and one that restarts does not
  interval: 1m
  input_series:
  - series: up{job="dranuma-node", node="a"}
    values: 0+0x20
  - series: up{job="dranuma-node", node="b"}
    values: 1+0x10 0+0x4 1+0x4
  - series: up{job="other", node="c"}
    values: 0+0x20
  promql_expr_test:
  - expr: &firing count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
    eval_time: 9m
    exp_samples: []
  - expr: *firing
    eval_time: 15m
    exp_samples:
    - {labels: '{alertname="DranumaDaemonDown", node="a"}', value: 1}
- name: a lost runtime fires until it is back
  interval: 1m
  input_series:
  - series: dranuma_nri_connected{node="a"}
    values: 0+0x15 1+0x5
  - series: dranuma_nri_connected{node="b"}
    values: 1+0x20
  promql_expr_test:
  - expr: *firing
    eval_time: 9m
    exp_samples: []
  - expr: *firing
    eval_time: 12m
    exp_samples:
    - {labels: '{alertname="DranumaRuntimeDisconnected", node="a"}', value: 1}
  - expr: *firing
    eval_time: 18m
    exp_samples: []
- name: prepares that keep failing fire, and successes and a few retries do not
  interval: 1m
  input_series:
  - series: dranuma_operation_duration_seconds_count{node="a", operation="prepare", result="error"}
    values: 0+1x40
  - series: dranuma_operation_duration_seconds_count{node="b", operation="prepare", result="success"}
    values: 0+9x40
  - series: dranuma_operation_duration_seconds_count{node="b", operation="unprepare", result="error"}
    values: 0 1 2 3+0x37
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: []
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="DranumaClaimOperationsFailing", node="a", operation="prepare"}', value: 1}
- name: lasting cgroup errors fire, and a burst does not
  interval: 1m
  input_series:
  - series: dranuma_reconcile_errors_total{node="a"}
    values: 0+1x40
  - series: dranuma_reconcile_errors_total{node="b"}
    values: 0 1 2 3+0x37
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: []
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="DranumaEnforcementFailing", node="a"}', value: 1}
- name: lasting status errors fire, and a burst does not
  interval: 1m
  input_series:
  - series: dranuma_status_errors_total{node="a"}
    values: 0+1x40
  - series: dranuma_status_errors_total{node="b"}
    values: 0 1 2 3+0x37
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: []
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="DranumaStatusWritesFailing", node="a"}', value: 1}
- name: an hour of drift fires, and one reload of systemd does not
  interval: 1m
  input_series:
  - series: dranuma_drift_repairs_total{node="a", file="cpuset.cpus"}
    values: 0+2x80
  - series: dranuma_drift_repairs_total{node="b", file="cpu.max"}
    values: 0+0x60 40+0x20
  promql_expr_test:
  - expr: *firing
    eval_time: 50m
    exp_samples: []
  - expr: *firing
    eval_time: 65m
    exp_samples:
    - {labels: '{alertname="DranumaDriftRecurring", node="a", file="cpuset.cpus"}', value: 1}
- name: a fault of a node fires, and a notice or a past fault does not
  interval: 1m
  input_series:
  - series: dranuma_node_warning{node="a", reason="InvalidConfig"}
    values: 1+0x20
  - series: dranuma_node_warning{node="a", reason="OfferAdjusted"}
    values: 1+0x20
  - series: dranuma_node_warning{node="b", reason="PublishFailed"}
    values: 1 1 0+0x18
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: []
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="DranumaNodeDegraded", node="a", reason="InvalidConfig"}', value: 1}
- name: a claim whose promise stays at risk fires, and a brief or lesser warning does not
  interval: 1m
  input_series:
  - series: dranuma_degraded_claims{node="a", reason="HugepagesAtRisk"}
    values: 1+0x10
  - series: dranuma_degraded_claims{node="b", reason="MemoryAtRisk"}
    values: 0+0x3 1 0+0x5
  - series: dranuma_degraded_claims{node="c", reason="PlacementNotIdeal"}
    values: 1+0x10
  promql_expr_test:
  - expr: *firing
    eval_time: 4m
    exp_samples:
    - {labels: '{alertname="DranumaClaimDegraded", node="a", reason="HugepagesAtRisk"}', value: 1}
- name: the controller is down only when every replica is
  interval: 1m
  input_series:
  - series: up{job="dranuma-controller", pod="a"}
    values: 0+0x30
  - series: up{job="dranuma-controller", pod="b"}
    values: 1+0x15 0+0x15
  promql_expr_test:
  - expr: *firing
    eval_time: 14m
    exp_samples: []
  - expr: *firing
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="DranumaControllerDown"}', value: 1}
- name: a certificate fires an hour into its last 14 days
  interval: 1m
  input_series:
  - series: dranuma_controller_certificate_expiry_timestamp_seconds{pod="a"}
    values: 1213200+0x130 # 14 days and an hour
  - series: dranuma_controller_certificate_expiry_timestamp_seconds{pod="b"}
    values: 31536000+0x130
  promql_expr_test:
  - expr: *firing
    eval_time: 90m
    exp_samples: []
  - expr: *firing
    eval_time: 125m
    exp_samples:
    - {labels: '{alertname="DranumaCertificateExpiring"}', value: 1}
- name: lasting failures to release pods fire, and a burst does not
  interval: 1m
  input_series:
  - series: dranuma_network_errors_total{pod="a"}
    values: 0 1 2 3+0x20 4+1x30
  promql_expr_test:
  - expr: *firing
    eval_time: 18m
    exp_samples: []
  - expr: *firing
    eval_time: 45m
    exp_samples:
    - {labels: '{alertname="DranumaNetworkPlacementFailing"}', value: 1}
