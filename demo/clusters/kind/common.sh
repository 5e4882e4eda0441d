# shellcheck shell=sh
# What create.sh and delete.sh share. They read it in the root of the checkout.

export KIND_CLUSTER_NAME=dranuma
# A file of its own, so that no other cluster is ever the current one.
export KUBECONFIG="${DRANUMA_KIND_KUBECONFIG:-$PWD/out/kind.kubeconfig}"
[ "${KUBECONFIG#/}" != "$KUBECONFIG" ] || KUBECONFIG=$PWD/$KUBECONFIG
# kubectl and helm would keep a cache of each cluster's API under ~/.kube.
export KUBECACHEDIR="$KUBECONFIG.cache"
export CGO_ENABLED=0

# While there is a cluster, this file names its engine.
engine_record=$KUBECONFIG.engine
# All of kind's clusters share this network, and kind never removes it.
network=kind

fail() {
	echo "kind demo: $*" >&2
	exit 1
}

# Puts programs of test/tools first on the PATH, and builds them if need be.
use_pinned() {
	programs=$(go run ./test/testbed/cmd/tool "$@")
	PATH="$(echo "$programs" | sed 's|/[^/]*$||' | tr '\n' :)$PATH"
}

# Removes the cluster and whatever was made for it, except for the node's image.
delete_cluster() {
	kind delete cluster || return
	if [ -e "$network_is_ours" ] && [ -z "$("$engine" ps --all --quiet --filter network=$network 2>/dev/null)" ]; then
		! has_network || "$engine" network rm $network >/dev/null || return
		rm "$network_is_ours"
	fi
	rm -rf "$engine_record" "$KUBECACHEDIR"
	# A file that the user has named may hold other clusters.
	[ -n "${DRANUMA_KIND_KUBECONFIG:-}" ] || rm -f "$KUBECONFIG"
}

has_network() { "$engine" network inspect $network >/dev/null 2>&1; }

# Prints the first engine that answers. A "docker" that is Podman's alias does not count,
# because kind would give it flags that only Docker knows.
find_engine() {
	if docker --version 2>/dev/null | grep -q ^Docker && docker info >/dev/null 2>&1; then
		echo docker
	elif podman info >/dev/null 2>&1; then
		echo podman
	else
		fail 'neither "docker info" nor "podman info" works; start one of them, or run "make demo", which needs neither'
	fi
}

engine=${KIND_EXPERIMENTAL_PROVIDER:-$(cat "$engine_record" 2>/dev/null || true)}
if [ -z "$engine" ]; then
	engine=$(find_engine)
elif ! "$engine" info >/dev/null 2>&1; then
	fail "\"$engine info\" does not work; start $engine, or name another engine in KIND_EXPERIMENTAL_PROVIDER"
fi
export KIND_EXPERIMENTAL_PROVIDER="$engine"
# This file exists if the demo created the engine's network.
network_is_ours=$KUBECONFIG.$engine-network
