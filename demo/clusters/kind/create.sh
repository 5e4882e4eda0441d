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

# cluster is what there is to clean up: "none", "unusable", "new", or "earlier" for the
# cluster of an earlier run.
cluster=none

# Ctrl-C undoes this run. A failure keeps a working cluster, for its logs.
finish() {
	status=$?
	# The cleaning must outlast a second Ctrl-C, a closed terminal and a broken pipe.
	trap - EXIT
	trap '' INT TERM HUP PIPE
	set +e
	case $status,$cluster in
	0,*) ;;
	130,none) echo "kind demo: interrupted; nothing was started" >&2 ;;
	130,new | *,unusable)
		echo "==> Deleting the unfinished cluster" >&2
		output=$(delete_cluster 2>&1) || fail "the cluster could not be deleted; run \"make demo-kind-delete\": $output"
		echo "kind demo: stopped; nothing is left running" >&2
		;;
	*,new | *,earlier) echo 'kind demo: stopped; the cluster stays up until "make demo-kind-delete"' >&2 ;;
	esac
	exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM HUP PIPE

# The engine may run in a VM, so ask it and not this machine.
check_engine() {
	format='{{.CgroupVersion}} {{.NCPU}} {{.Architecture}}'
	[ "$engine" != podman ] || format='{{.Host.CgroupsVersion}} {{.Host.CPUs}} {{.Host.Arch}}'
	facts=$("$engine" info --format "$format")
	read -r cgroups cpus arch <<-EOF
		$facts
	EOF
	[ "${cgroups#v}" = 2 ] ||
		fail "$engine runs on cgroup v1, and the driver needs v2; boot its machine with systemd.unified_cgroup_hierarchy=1, or run \"make demo\""
	[ "$cpus" -ge $min_cpus ] || fail "$engine has $cpus CPUs, and the demo needs $min_cpus; give it more, or run \"make demo\""
	case $arch in
	x86_64) arch=amd64 ;;
	aarch64) arch=arm64 ;;
	esac
}

get_tools() {
	tools=kind
	for tool in kubectl helm; do
		command -v $tool >/dev/null || tools="$tools $tool"
	done
	# shellcheck disable=SC2086 # one argument for each
	use_pinned $tools
}

build_driver() {
	go run ./deployments/image/cmd/image -arch="$arch" -o=out/dranuma-image.tar
	go build -tags=grpcnotrace -o bin/ ./cmd/kubectl-numa
	PATH="$PWD/bin:$PATH"
}

create_cluster() {
	cluster=unusable
	mkdir -p "$(dirname "$KUBECONFIG")"
	echo "$engine" >"$engine_record"
	has_network || touch "$network_is_ours"
	kind create cluster --config demo/clusters/kind/cluster.yaml --image "${DRANUMA_KIND_IMAGE:-}" \
		--kubeconfig "$KUBECONFIG" --wait 5m
	"$engine" exec "$node" grep -qw cpuset /sys/fs/cgroup/cgroup.controllers ||
		fail "the node lacks the cpuset controller; run $engine as root, or delegate cpuset to your user"
	cluster=new
}

reuse_cluster() {
	output=$(kind export kubeconfig 2>&1 && kubectl get nodes --request-timeout 1m 2>&1) ||
		fail "the cluster of an earlier run does not answer; run \"make demo-kind-delete\", and try again: $output"
	cluster=earlier
}

check_engine
echo "==> Getting kind, kubectl and helm; the first time, this takes minutes"
get_tools
# After an error here, going on could take an earlier cluster for an unfinished one.
clusters=$(kind get clusters 2>&1) || fail "kind cannot list the clusters: $clusters"
if echo "$clusters" | grep -qx "$KIND_CLUSTER_NAME"; then
	echo "==> Keeping the cluster of an earlier run, and replacing its driver"
	reuse_cluster
fi
echo "==> Building the driver and its kubectl plugin"
build_driver
if [ $cluster = none ]; then
	echo "==> Creating the cluster, with $engine"
	create_cluster
fi
echo "==> Loading the driver's image"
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
