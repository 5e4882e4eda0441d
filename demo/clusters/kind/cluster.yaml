kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# One node. Every kind node sees all of the host's CPUs, so the daemons of two
# would each give the same ones away. With one, the control plane's pods are kept
# off held CPUs too.
#
# Nothing needs patching: NRI, CDI and the feature gates are on by default in the
# node image of the kind that test/tools pins.
nodes:
- role: control-plane
