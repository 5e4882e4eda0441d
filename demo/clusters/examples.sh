#!/bin/sh
# Usage: examples.sh [EXAMPLE...]
#
# Runs the given directories of demo/examples, or all, on kubectl's current
# cluster: one at a time, each in a namespace that is then deleted. One that the
# cluster cannot run is skipped, with the reason. "minimal" is skipped only if
# the user's own claims may have left no room for it.
set -eu
cd "$(dirname "$0")/../examples"

required=minimal
timeout=300s

k() { kubectl --namespace "$namespace" "$@"; }
has_plugin() { command -v kubectl-numa >/dev/null; }

namespace=''
trap '[ -z "$namespace" ] || kubectl delete namespace "$namespace" --ignore-not-found --wait=false >&2; exit 130' INT TERM HUP

fail() {
	echo "examples: $example: $*; namespace $namespace is kept" >&2
	k get pods >&2
	k get events --field-selector type=Warning >&2
	exit 1
}

# Says why the example needs more than the chart of install.sh, if it does.
unmet_setup() {
	if [ -d "$example/chart" ]; then
		echo "it needs the chart installed with $example/chart/values.yaml"
	elif grep -Eqs '^kind: (DeviceClass|Namespace|ValidatingAdmissionPolicy)' "$example"/*.yaml; then
		echo "it changes the whole cluster"
	elif [ -f "$example/Containerfile" ]; then
		echo "it needs the image that $example/README.md builds"
	elif grep -qs secretKeyRef "$example"/*.yaml; then
		echo "it needs the Secret that $example/README.md creates"
	fi
}

# Runs kubectl, with the command shown as the reader would type it.
show() {
	echo "\$ kubectl $*"
	kubectl "$@"
}

# Says why pods fit no node, if there are any. "kubectl numa" knows it best.
unschedulable() {
	k get pods --output 'jsonpath={range .items[*]}{.metadata.name} {.status.conditions[?(@.reason=="Unschedulable")].message}{"\n"}{end}' |
		while read -r pod message; do
			[ -n "$message" ] || continue
			echo "pod $pod fits no node."
			if has_plugin; then
				# It exits with 1 for every pod that waits.
				show numa explain --namespace "$namespace" "$pod" 2>&1 || true
			else
				echo "$message"
			fi
		done
}

# Succeeds if any claim holds a device of the driver.
devices_are_held() {
	kubectl get resourceclaims --all-namespaces --output 'jsonpath={..allocation.devices.results[*].driver}' |
		tr ' ' '\n' | grep -Fqx dra.numa
}

# Usage: await PATTERN KUBECTL_ARGUMENT...
await() {
	pattern=$1 tries=60
	shift
	until k "$@" | grep -q "$pattern"; do
		tries=$((tries - 1))
		[ $tries -gt 0 ] || return 1
		sleep 1
	done
}

# Checks that the required example's first command ran on the CPUs of its claim.
check_pinned() {
	# A container is ready before it has printed anything.
	await ^DRANUMA_CPUS= logs $required || fail "it did not print its CPUs"
	log=$(k logs $required)
	allowed=$(echo "$log" | sed -n 's/^Cpus_allowed_list:[[:space:]]*//p')
	claimed=$(echo "$log" | sed -n 's/^DRANUMA_CPUS=\([^ ]*\).*/\1/p')
	if [ -z "$claimed" ] || [ "$allowed" != "$claimed" ]; then
		fail "it runs on CPUs \"$allowed\", and its claim has \"$claimed\""
	fi
}

# Runs the example, or sets reason.
run() {
	namespace=example-$example
	kubectl delete namespace "$namespace" --ignore-not-found --timeout $timeout >/dev/null
	kubectl create namespace "$namespace" >/dev/null
	k wait --for create serviceaccount/default --timeout $timeout >/dev/null
	k apply --filename "$example" >/dev/null || fail "the cluster refused it"
	await . get pods --output name || fail "it made no pod"
	k wait --for 'jsonpath={.status.conditions[?(@.type=="PodScheduled")]}' pods --all --timeout $timeout >/dev/null ||
		fail "the scheduler has not looked at its pods"
	# The scheduler may have refused a pod only because it had yet to see the pod's claim.
	second_try=5s
	[ "$example" != $required ] || second_try=30s
	k wait --for condition=PodScheduled pods --all --timeout $second_try >/dev/null 2>&1 || reason=$(unschedulable)

	if [ -z "$reason" ]; then
		k wait --for condition=Ready pods --all --timeout $timeout >/dev/null || fail "a pod is not ready"
		[ "$example" != $required ] || check_pinned
		for pod in $(k get pods --output name); do
			show logs --namespace "$namespace" "$pod" --all-containers --prefix --tail 10
		done
		! has_plugin || show numa top
	elif [ "$example" = $required ] && ! devices_are_held; then
		fail "$reason"
	fi
	kubectl delete namespace "$namespace" --timeout $timeout >/dev/null
}

if [ $# -eq 0 ]; then
	set -- $required
	for directory in */; do
		[ "$directory" = $required/ ] || set -- "$@" "${directory%/}"
	done
fi

ran='' skipped=''
for example in "$@"; do
	example=$(basename -- "$example")
	if [ ! -f "$example/README.md" ]; then
		echo "examples: there is no example \"$example\"; name a directory of demo/examples" >&2
		exit 2
	fi
	echo "==> Example $example"
	reason=$(unmet_setup)
	[ -n "$reason" ] || run
	if [ -n "$reason" ]; then
		echo "Skipped: $reason"
		skipped="$skipped $example"
	else
		ran="$ran $example"
	fi
done
echo "==> Ran:${ran:- none}. Skipped:${skipped:- none}."
