# shellcheck shell=sh
# What create.sh and delete.sh share. They read it in the root of the checkout.

export KIND_CLUSTER_NAME=dranuma
# A file of its own, so that no other cluster is ever the current one.
export KUBECONFIG="${DRANUMA_KIND_KUBECONFIG:-$PWD/out/kind.kubeconfig}"
export CGO_ENABLED=0

fail() {
	echo "kind demo: $*" >&2
	exit 1
}

# Puts a program of test/tools first on the PATH, and builds it if need be.
use_pinned() {
	program=$(go run ./test/testbed/cmd/tool "$1")
	PATH="$(dirname "$program"):$PATH"
}

engine=${KIND_EXPERIMENTAL_PROVIDER:-}
if [ -z "$engine" ]; then
	for candidate in docker podman; do
		if "$candidate" info >/dev/null 2>&1; then
			engine=$candidate
			break
		fi
	done
fi
[ -n "$engine" ] || fail 'neither "docker info" nor "podman info" works; start one of them, or run "make demo", which needs neither'
export KIND_EXPERIMENTAL_PROVIDER="$engine"
