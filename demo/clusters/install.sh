#!/bin/sh
# Usage: install.sh [HELM_FLAG...]
#
# Installs the chart, with its controller, on kubectl's current cluster, and waits
# for devices. The nodes must have the image of "make image".
set -eu
chart=$(dirname "$0")/../../deployments/helm/dranuma
timeout=300

k() { kubectl --namespace dranuma "$@"; }

fail() {
	echo "install: $*" >&2
	k get pods >&2
	k logs --selector app.kubernetes.io/instance=dranuma --prefix --tail 20 >&2
	exit 1
}

echo "==> Installing the chart"
# The image's tag never changes, so the annotation is what replaces older pods.
now=$(date +%s)
helm upgrade --install dranuma "$chart" --namespace dranuma --create-namespace \
	--set controller.enabled=true,controller.replicas=1 \
	--set-string "podAnnotations.installed-at=$now,controller.podAnnotations.installed-at=$now" "$@" >/dev/null

for workload in $(k get daemonsets,deployments --output name); do
	k rollout status "$workload" --timeout ${timeout}s || fail "$workload is not ready"
done
until kubectl get resourceslices --field-selector spec.driver=dra.numa --output name | grep -q .; do
	[ "$(date +%s)" -lt $((now + timeout)) ] || fail "the driver has published no ResourceSlice"
	sleep 1
done
