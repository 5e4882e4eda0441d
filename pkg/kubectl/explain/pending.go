package explain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/network/steer"
)

// whyPending says why a pod has no node. It checks, in the scheduler's order, that the pod has no scheduling gates,
// that its claims and their DeviceClasses exist, that its selectors and tolerations allow some nodes, and that the
// claims fit those nodes. It stops at the first check that fails.
func whyPending(ctx context.Context, pod snapshot.Pod, cluster snapshot.Cluster) []Finding {
	if findings := slices.Concat(gates(pod), unusableClaims(pod)); len(findings) > 0 || len(pod.Claims) == 0 {
		return findings
	}
	findings := claimsInUse(pod)
	if cluster.NoDevices {
		const message = "whether the claims fit is unknown, because you may not list ResourceSlices and DeviceClasses"
		return append(findings, Finding{Cause: causeUnexamined, Message: message})
	}
	var unallocated, allocated []*resourceapi.ResourceClaim
	for _, c := range pod.Claims {
		if c.Claim.Status.Allocation != nil {
			allocated = append(allocated, c.Claim)
		} else {
			unallocated = append(unallocated, c.Claim)
		}
	}
	if unknown := unknownClasses(unallocated, cluster); len(unknown) > 0 {
		return append(findings, unknown...)
	}
	if cluster.Nodes = openNodes(pod.Pod, cluster); len(cluster.Nodes) == 0 {
		return append(findings, noNode(cluster))
	}
	for _, claim := range allocated {
		unreachable := func(node *corev1.Node) bool { return !selects(claim.Status.Allocation.NodeSelector, node) }
		if cluster.Nodes = slices.DeleteFunc(cluster.Nodes, unreachable); len(cluster.Nodes) == 0 {
			return append(findings, outOfReach(claim))
		}
	}
	return append(findings, tryNodes(ctx, pod.Pod, unallocated, cluster)...)
}

// gates returns a [Finding] for each of a pod's scheduling gates.
func gates(pod snapshot.Pod) (findings []Finding) {
	for _, gate := range pod.Spec.SchedulingGates {
		f := Finding{
			Cause: causeGated, Message: "the scheduling gate " + gate.Name + " keeps the pod from the scheduler",
			Fix: "see the controller that added the gate, which is to remove it",
		}
		if gate.Name == v1alpha1.SchedulingGate {
			f.Fix = "if this lasts, check that the chart's controller is running; " +
				"`dranuma ungate` releases such pods without it"
		}
		findings = append(findings, f)
	}
	return findings
}

// unknownClasses returns a [Finding] for each request that names a DeviceClass which the cluster does not have.
func unknownClasses(claims []*resourceapi.ResourceClaim, cluster snapshot.Cluster) (findings []Finding) {
	view := simulate.View{Live: true, Classes: cluster.Classes}
	for _, claim := range claims {
		for _, request := range claim.Spec.Devices.Requests {
			if misfit := view.UnknownClass(request); misfit != nil {
				f := Finding{Cause: string(misfit.Cause), Claim: claim.Name, Request: request.Name, Message: misfit.Reason}
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// openNodes returns the nodes that a pod's node selector, required node affinity and tolerations allow. If the user may
// not list Nodes, their labels and taints are unknown, and it returns all nodes.
func openNodes(pod *corev1.Pod, cluster snapshot.Cluster) []*corev1.Node {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *corev1.Node) bool {
		// Ignore the error, so that an affinity term that does not parse counts as no match, as it does in the scheduler.
		matches, _ := affinity.Match(node)
		open := matches && steer.Tolerates(pod, node)
		return !open && !cluster.NamesOnly
	})
}

// selects reports whether a node selector matches a node. A nil selector matches every node.
func selects(selector *corev1.NodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return true
	}
	matches, err := corehelpers.MatchNodeSelectorTerms(node, selector)
	return matches && err == nil
}

// outOfReach returns the [Finding] for a claim that is already allocated on a node where the pod cannot go.
func outOfReach(claim *resourceapi.ResourceClaim) Finding {
	where := "elsewhere"
	if shares := snapshot.Shares(claim); len(shares) > 0 {
		where = "on " + shares[0].Node
	}
	return Finding{
		Cause: causeNoNode, Claim: claim.Name,
		Message: fmt.Sprintf("the claim is already allocated %s, where the pod or its other claims may not go", where),
		Fix:     "end the pods that use the claim, or use a ResourceClaimTemplate, which gives each pod a claim of its own",
	}
}

// noNode returns the [Finding] for a pod that has no candidate node. Normally the Finding blames the pod's node
// selector, affinity and tolerations. If the user may not list Nodes, the candidates were taken from the
// ResourceSlices, so the Finding says instead that no node has published devices.
func noNode(cluster snapshot.Cluster) Finding {
	if cluster.NamesOnly {
		return Finding{Cause: causeNoDriver, Message: "no node has published devices", Fix: fixNoDriver}
	}
	return Finding{
		Cause: causeNoNode, Message: "no node is open to the pod, whatever it claims",
		Fix: "check its node selector, affinity and tolerations against the nodes' labels, taints and cordons",
	}
}
