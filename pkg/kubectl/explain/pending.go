package explain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/simulate"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

// whyPending takes the steps that the scheduler takes, and stops where it would.
func whyPending(ctx context.Context, pod snapshot.Pod, cluster snapshot.Cluster) []Finding {
	if findings := slices.Concat(gates(pod), unusableClaims(pod)); len(findings) > 0 || len(pod.Claims) == 0 {
		return findings
	}
	findings := claimsInUse(pod)
	if cluster.NoDevices {
		return append(findings, Finding{Cause: causeUnexamined, Message: "whether the claims fit is unknown, because you may not list ResourceSlices and DeviceClasses"})
	}
	var wanted, allocated []*resourceapi.ResourceClaim
	for _, c := range pod.Claims {
		if c.Claim.Status.Allocation != nil {
			allocated = append(allocated, c.Claim)
		} else {
			wanted = append(wanted, c.Claim)
		}
	}
	if unknown := unknownClasses(wanted, cluster); len(unknown) > 0 {
		return append(findings, unknown...)
	}
	nodes := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *corev1.Node) bool { return !cluster.NamesOnly && !admits(ctx, node, pod.Pod) })
	if len(nodes) == 0 {
		return append(findings, noNode(cluster))
	}
	for _, claim := range allocated {
		if nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !selects(claim.Status.Allocation.NodeSelector, node) }); len(nodes) == 0 {
			return append(findings, outOfReach(claim))
		}
	}
	return append(findings, tryNodes(ctx, wanted, nodes, cluster)...)
}

func gates(pod snapshot.Pod) (findings []Finding) {
	for _, gate := range pod.Spec.SchedulingGates {
		f := Finding{
			Cause: causeGated, Message: "the scheduling gate " + gate.Name + " keeps the pod from the scheduler",
			Fix: "see the controller that added the gate, which is to remove it",
		}
		if gate.Name == v1alpha1.SchedulingGate {
			f.Fix = "if this lasts, check that the chart's controller is running; `dranuma ungate` releases such pods without it"
		}
		findings = append(findings, f)
	}
	return findings
}

func unknownClasses(claims []*resourceapi.ResourceClaim, cluster snapshot.Cluster) (findings []Finding) {
	view := simulate.View{Live: true, Classes: cluster.Classes}
	for _, claim := range claims {
		for _, request := range claim.Spec.Devices.Requests {
			if misfit := view.UnknownClass(request); misfit != nil {
				findings = append(findings, Finding{Cause: string(misfit.Cause), Claim: claim.Name, Request: request.Name, Message: misfit.Reason})
			}
		}
	}
	return findings
}

// admits applies the pod's node selector, required node affinity and tolerations.
func admits(ctx context.Context, node *corev1.Node, pod *corev1.Pod) bool {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	_, repelled := corehelpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return !repelled && matches && err == nil
}

// selects treats a nil selector as one for all nodes.
func selects(selector *corev1.NodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return true
	}
	matches, err := corehelpers.MatchNodeSelectorTerms(node, selector)
	return matches && err == nil
}

// outOfReach is about a claim that is allocated, but on no node that is left.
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

func noNode(cluster snapshot.Cluster) Finding {
	if cluster.NamesOnly {
		return Finding{Cause: causeNoDriver, Message: "no node has published devices", Fix: fixNoDriver}
	}
	return Finding{
		Cause: causeNoNode, Message: "no node is open to the pod, whatever it claims",
		Fix: "check its node selector, affinity and tolerations against the nodes' labels, taints and cordons",
	}
}
