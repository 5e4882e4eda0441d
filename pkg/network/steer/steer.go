// Package steer decides which pod of an AppGroup to ungate next, and which node affinity to
// give it. The package keeps no state: every answer follows from the nodes and pods that the
// caller passes in. Only [Decision.Apply] changes a pod.
package steer

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
)

// Request is the input to [Decide]: the pod that needs a node affinity, its AppGroup and the cluster.
type Request struct {
	Pod     *corev1.Pod
	Graph   *appgroup.Graph
	Cluster *Cluster
	// Pods are the pods of the AppGroup, among which [Decide] finds the peers. Decide ignores a pod that has finished, is
	// being deleted, is not a member of the AppGroup, or has neither a node nor a nominated node.
	Pods []*corev1.Pod
	// Volumes has the node affinity of each of the pod's volumes that only some nodes can reach.
	Volumes []*corev1.NodeSelector
	// Others is the bandwidth that all other AppGroups take between zones and between regions.
	Others Usage
	// Strict makes [Decide] rule a node out if the network cost from that node to any peer would exceed the AppGroup's
	// maxNetworkCost. Without Strict, a node is ruled out only if more peers would be over that limit than within it.
	Strict bool
}

// Outcome says whether [Decide] found nodes near a pod's peers, and if not, why.
type Outcome string

const (
	// Steered means that at least one of the pod's peers has a node, and that the pod can run on at least one node that
	// meets the AppGroup's maxNetworkCost and minBandwidth.
	Steered Outcome = "Steered"
	// NoPeer means that none of the pod's peers has a node yet. The decision prefers the nodes near the AppGroup's other
	// pods, where the peers are likely to go.
	NoPeer Outcome = "NoPeer"
	// NoPlace means that the AppGroup's maxNetworkCost or minBandwidth rules out every node that the pod could use. The
	// decision has no required affinity, and prefers the nodes with the lowest network cost to the pod's peers.
	NoPlace Outcome = "NoPlace"
	// NoNode means that no node matches the pod's own selector, affinity, tolerations and
	// volumes. The decision adds no affinity.
	NoNode Outcome = "NoNode"
	// NotMember means that the AppGroup does not list the pod's workload. The decision adds no affinity.
	NotMember Outcome = "NotMember"
)

// Decision is the node affinity to add to a pod.
type Decision struct {
	Outcome Outcome
	// Message explains the outcome, and is short enough for an Event.
	Message string
	// Required is the required node affinity: a node must meet all of these requirements. It is empty if the decision
	// does not restrict the pod.
	Required []corev1.NodeSelectorRequirement
	// Preferred is the preferred node affinity, which favours the zones and nodes nearest to the pod's peers. It has at
	// most four terms.
	Preferred []corev1.PreferredSchedulingTerm
}

// Decide returns the node affinity for a pod. The affinity requires a node that meets the AppGroup's maxNetworkCost and
// minBandwidth. Among such nodes, it prefers those with the lowest network cost to the pod's peers. If the [Outcome] is
// not [Steered], the affinity requires nothing.
//
// The order of the nodes and pods does not affect the result. For a given AppGroup and number of zones, the time taken
// is linear in the number of nodes plus pods.
func Decide(r Request) Decision {
	workload, ok := r.Graph.WorkloadOf(r.Pod)
	if !ok {
		return Decision{Outcome: NotMember, Message: fmt.Sprintf(
			"the AppGroup has no workload with the selector %q in this namespace; "+
				"set the label %s to a workload's selector, not its name", workload, v1alpha1.LabelWorkload)}
	}
	nodes := r.Cluster.usableBy(r.Pod, r.Volumes)
	if len(nodes) == 0 {
		const message = "no node matches the pod's own node selector, affinity, tolerations and volumes"
		return Decision{Outcome: NoNode, Message: message}
	}
	placed := r.Cluster.locate(r.Graph, r.Pods, r.Pod)
	edges := placed.peerEdgesOf(r.Graph, workload)
	if len(edges) == 0 {
		return Decision{
			Outcome:   NoPeer,
			Message:   fmt.Sprintf("no pod that %q calls or is called by is placed yet", workload),
			Preferred: prefer(newRater(r, placed, placed.edgesToGroup(r.Graph, workload)).rate(nodes)),
		}
	}
	all := newRater(r, placed, edges).rate(nodes)
	allowed := slices.DeleteFunc(slices.Clone(all), r.ruledOut)
	if len(allowed) == 0 {
		best := slices.MinFunc(all, compareRatings)
		message := fmt.Sprintf("none of %d nodes is within the bounds of %q; on the cheapest, %s, %s",
			len(all), workload, best.node.place.Node, best.whyRuledOut())
		return Decision{Outcome: NoPlace, Message: message, Preferred: prefer(all)}
	}
	best := slices.MinFunc(allowed, compareRatings)
	message := fmt.Sprintf("%d of %d nodes are within the bounds of %q; the cheapest is %s, at a network cost of %d",
		len(allowed), len(all), workload, best.node.place.Node, best.cost)
	return Decision{Outcome: Steered, Message: message, Required: require(allowed, nodes), Preferred: prefer(allowed)}
}
