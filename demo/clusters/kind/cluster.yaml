kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# One node. Every kind node sees all of the host's CPUs, so the daemons of two
# would each give the same ones away. With one, the control plane's pods are kept
# off held CPUs too.
#
# NRI, CDI and the feature gates are on by default in the node image of the kind
# that test/tools pins.
nodes:
- role: control-plane
# The driver needs none of these; they suit a slow machine. With one control plane there
# is no leader to elect, and the scheduler and the controller manager would exit whenever
# they missed a lease. ECDSA keys are quicker to make than RSA keys.
kubeadmConfigPatches:
- |
  apiVersion: kubeadm.k8s.io/v1beta4
  kind: ClusterConfiguration
  encryptionAlgorithm: ECDSA-P256
  controllerManager:
    extraArgs:
    - {name: leader-elect, value: "false"}
  scheduler:
    extraArgs:
    - {name: leader-elect, value: "false"}
- |
  apiVersion: kubeadm.k8s.io/v1beta4
  kind: InitConfiguration
  timeouts: {controlPlaneComponentHealthCheck: 10m, kubernetesAPICall: 5m}
