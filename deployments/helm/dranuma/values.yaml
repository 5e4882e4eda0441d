image:
  repository: localhost/dranuma
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# The fields of a NodeConfig, without apiVersion and kind. For example:
#   reserved: {cpus: "0,16", memory: 2Gi}
#   pools: [{name: web, cpusPerNUMANode: 2}]
# Each pool and role, here or in a group, gets a DeviceClass, as does "reclaimed".
nodeConfig: {}

# A node gets the config of the first group whose labels it has, in place of
# nodeConfig. For example:
#   - name: telco
#     nodeSelector: {node.kubernetes.io/instance-type: metal-64}
#     nodeConfig: {wholeCores: true}
nodeGroups: []

# Fence held CPUs with cpuset partitions where the kernel can. Making one takes
# CAP_SYS_ADMIN, which the daemon has only while this is true.
partitions: true

# The step before "helm uninstall": take no new claims, and clean each node once
# its claims have ended. A daemon is ready when its node is clean.
retire: false

# Where things are on the nodes.
hostPaths:
  # The kubelet's --root-dir. It holds plugins/ and plugins_registry/.
  kubeletRoot: /var/lib/kubelet
  # One of the container runtime's CDI spec directories.
  cdiRoot: /var/run/cdi
  nriSocket: /var/run/nri/nri.sock
  # State that the daemon shares with its hook, and that must not outlive a boot.
  runDir: /run/dranuma

logging:
  level: 2
  # text or json
  format: text

# The port of /healthz, /readyz and /metrics, on the pod's address.
httpPort: 8080

extraArgs: []
extraEnv: []

podAnnotations: {}
podLabels: {}
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
# Pods with claims can neither start nor finish terminating without the daemon,
# so no taint should keep it away.
tolerations:
- operator: Exists
affinity: {}

# There is no CPU limit because the runtime gives an NRI plugin two seconds to
# answer, and a throttled daemon would delay every container on the node.
resources:
  requests:
    cpu: 50m
    memory: 64Mi

# maxSurge must stay 0: two daemons on a node would share one ledger.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 0
    maxUnavailable: 1

# An optional Deployment that converts pods labelled dra.numa/align: "true", and
# refuses claims that could never work. It uses image, imagePullSecrets and
# logging from above.
controller:
  enabled: false
  # While none is ready, labelled pods cannot be created.
  replicas: 2
  # Whether pods are converted for nodes with nodeAllocatableMapping. "auto"
  # follows nodeConfig and nodeGroups, which must then agree.
  nodeAllocatableMapping: auto
  # Without cert-manager, the controller issues and renews its own certificate.
  certManager:
    enabled: false
    # Empty means a self-signed Issuer. For example:
    #   {kind: ClusterIssuer, name: internal-ca}
    issuerRef: {}
  # The API server must be able to reach this port on the pods.
  webhookPort: 9443
  httpPort: 8080
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  resources:
    requests:
      cpu: 20m
      memory: 64Mi

# Place the pods of an AppGroup near the pods that they talk to. This needs
# controller.enabled.
networkAware:
  enabled: false
  # A CRD that is already installed is left alone in any case. Tools that render
  # the chart without a cluster cannot see that, and need false here.
  installCRDs: true
  # The longest that a pod waits for its turn.
  timeout: 1m
  # A group uses the NetworkTopology of this name in its own namespace, or else
  # the one in this namespace.
  topology:
    name: nt-default
    namespace: default
    weights: UserDefined

# Objects for the Prometheus Operator, whose CRDs must be installed. Their labels
# are for the selectors of your Prometheus, such as {release: kube-prometheus-stack}.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
    # Empty means Prometheus's own scrape interval.
    interval: ""
  # The alerts of files/alerts.yaml.
  prometheusRule:
    enabled: false
    labels: {}
    disabledAlerts: []
