package explain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/offer"
)

const noPreemption = "Kubernetes preempts no pod to make room for a claim"

// whyNoPreemption returns a [Finding] if a pod waits only because the scheduler does not preempt for claims. The views
// are those of the nodes that have no room for the claims.
func whyNoPreemption(
	ctx context.Context, pod *corev1.Pod, claims []*resourceapi.ResourceClaim, full []simulate.View,
	cluster snapshot.Cluster,
) []Finding {
	if ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return nil
	}
	priority := corehelpers.PodPriority(pod)
	best, isFewest := fewestVictims(ctx, claims, crowdedNodes(full, cluster, priority))
	if len(best.victims) == 0 {
		isTooFull := func(view simulate.View) bool { return view.Shortage(ctx, claims...) == simulate.CauseNoRoom }
		if pod.Spec.PriorityClassName == "" || !slices.ContainsFunc(full, isTooFull) {
			return nil
		}
		message := fmt.Sprintf("the pod has priority %d, but %s", priority, noPreemption)
		fix := "no pods of lower priority were found whose end would make room; end others, or add a node"
		return []Finding{{Cause: causeNoPreemption, Message: message, Fix: fix}}
	}
	f := Finding{Cause: causeNoPreemption, Nodes: []string{best.node}}
	for _, v := range best.victims {
		f.Pods = append(f.Pods, v.name)
	}
	slices.Sort(f.Pods)
	f.Message = fmt.Sprintf("the pod has priority %d, but %s; ending %d of lower priority would make room",
		priority, noPreemption, len(f.Pods))
	if !isFewest {
		f.Message += ", and there was no time to rule out that fewer would do"
	}
	f.Fix = "end those pods, and keep their replacements off the node until this pod has its claims"
	return []Finding{f}
}

// crowdedNodes returns, for each view, the pods below the given priority that hold the node's devices.
func crowdedNodes(views []simulate.View, cluster snapshot.Cluster, priority int32) (nodes []crowdedNode) {
	byPool := map[snapshot.SlicePool][]*resourceapi.ResourceClaim{}
	for _, claim := range cluster.Claims {
		for _, result := range offer.ResultsOf(claim) {
			pool := snapshot.SlicePool{Driver: result.Driver, Name: result.Pool}
			byPool[pool] = append(byPool[pool], claim)
		}
	}
	for _, view := range views {
		node := crowdedNode{view: view}
		for _, slice := range view.Slices {
			for _, claim := range byPool[snapshot.SlicePoolOf(slice)] {
				if !slices.Contains(node.claims, claim) {
					node.claims = append(node.claims, claim)
				}
			}
		}
		if node.findCandidates(cluster.Priorities, priority); len(node.candidates) > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
