#!/bin/sh
# Creates a kind cluster, installs the checkout's driver, and runs the examples
# that fit. Run again, it keeps the cluster and replaces the driver.
set -eu
cd "$(dirname "$0")/../../.."
# shellcheck source=common.sh
. demo/clusters/kind/common.sh

# The driver reserves a core, and the smallest example claims two CPUs.
min_cpus=4
node=$KIND_CLUSTER_NAME-control-plane

echo "==> Getting kind, kubectl and helm"
use_pinned kind
command -v kubectl >/dev/null || use_pinned kubectl
command -v helm >/dev/null || use_pinned helm

echo "==> Creating the cluster"
mkdir -p out
if kind get clusters | grep -qx "$KIND_CLUSTER_NAME"; then
	kind export kubeconfig
else
	kind create cluster --config demo/clusters/kind/cluster.yaml --wait 5m
fi

# The engine may run in a VM, so ask the node and not this machine.
cpus=$("$engine" exec "$node" nproc)
[ "$cpus" -ge $min_cpus ] ||
	fail "the node has $cpus CPUs, and needs $min_cpus; run \"make demo-kind-delete\", and give $engine more"
"$engine" exec "$node" grep -qsw cpuset /sys/fs/cgroup/cgroup.controllers ||
	fail "the node lacks cgroup v2 with the cpuset controller; run $engine as root on a cgroup v2 host, or delegate cpuset to your user"
arch=$(kubectl get node "$node" --output 'jsonpath={.status.nodeInfo.architecture}')

echo "==> Building and loading the image"
go run ./deployments/image/cmd/image -arch="$arch" -o=out/dranuma-image.tar
go build -tags=grpcnotrace -o bin/ ./cmd/kubectl-numa
PATH="$PWD/bin:$PATH"
kind load image-archive out/dranuma-image.tar

demo/clusters/install.sh
demo/clusters/examples.sh

cat <<EOF

The cluster stays up until "make demo-kind-delete". To use it:

  export KUBECONFIG="$KUBECONFIG"
  export PATH="$PWD/bin:$(dirname "$(command -v kubectl)"):\$PATH"
  kubectl apply -f demo/examples/minimal
  kubectl numa top
EOF
