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
# The chart installs a DeviceClass for each pool and role named here or in
# nodeGroups, and the class reclaimed.dra.numa if any config sets "reclaimed".
# protectMemory is true here and in nodeGroups, unless a config sets it to false.
nodeConfig: {}

# Configs for groups of nodes. A node uses the first group whose nodeSelector it
# matches, and that group's config replaces nodeConfig above. For example:
#   - name: telco
#     nodeSelector: {node.kubernetes.io/instance-type: metal-64}
#     nodeConfig: {wholeCores: true}
nodeGroups: []

# Put exclusive CPUs in cpuset partitions where the kernel allows it, which keeps
# every other process off those CPUs. Creating a partition needs CAP_SYS_ADMIN, so the
# daemon has that capability only while this is true.
partitions: true

# Let DeviceClasses keep interrupts, kernel work and sleep off a claim's CPUs, and install
# the class quiet.dra.numa, which does. The daemon then gets the host's /proc,
# CAP_SYS_PTRACE and no AppArmor profile, and may write the settings of interrupts and CPUs.
# Let such claims end before you turn this off, so that the daemon can restore the settings.
quiet:
  enabled: false

# Set this to true before "helm uninstall". The daemons then take no new claims, and
# each cleans up its node once the node's claims have ended. A daemon becomes ready
# when its node is clean.
retire: false

# Paths on the nodes.
hostPaths:
  # The kubelet's --root-dir. It holds plugins/ and plugins_registry/.
  kubeletRoot: /var/lib/kubelet
  # One of the container runtime's CDI spec directories.
  cdiRoot: /var/run/cdi
  nriSocket: /var/run/nri/nri.sock
  # The state that the daemon shares with its OCI hook. The directory must be emptied
  # by a reboot, as /run is.
  runDir: /run/dranuma
  # Where the daemon installs its OCI hook, which the runtime runs on the host. Empty means
  # <kubeletRoot>/plugins/dra.numa/bin. If the nodes mount that noexec, name another
  # directory, such as /opt/dranuma/bin.
  hookDir: ""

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

# maxSurge must stay 0, because two daemons on a node would overwrite each other's
# records of claims.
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
  # While no replica is ready, pods with that label cannot be created.
  replicas: 2
  # Whether the converted pods will run on nodes with nodeAllocatableMapping: true,
  # false or auto. "auto" takes the value from nodeConfig and nodeGroups, which must
  # then all have the same value.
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
  # Install the CRDs of AppGroup and NetworkTopology. A CRD that something else
  # installed is left alone. Tools that render the chart without a cluster cannot see
  # such a CRD, so with them set this to false if the CRDs exist.
  installCRDs: true
  # The longest that a new pod is held back while earlier pods of its AppGroup are
  # placed.
  timeout: 1m
  # An AppGroup uses the NetworkTopology of this name in its own namespace, or else in
  # the namespace given here. "weights" names an entry of its spec.weights.
  topology:
    name: nt-default
    namespace: default
    weights: UserDefined

# Objects for the Prometheus Operator, whose CRDs must be installed. Set their labels
# to match the selectors of your Prometheus, such as {release: kube-prometheus-stack}.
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
