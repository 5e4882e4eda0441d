// Package steer decides which pod of an AppGroup goes next, and with which node
// affinity. It keeps no state: everything follows from the nodes and pods that
// it is given, and it changes none of them except in [Decision.Apply].
package steer

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
)

// Request is what a decision about one pod rests on.
type Request struct {
	Pod     *corev1.Pod
	Graph   *appgroup.Graph
	Cluster *Cluster
	// Pods are those of the group. Any that are on no node, are ending, or do
	// not belong to the group are ignored.
	Pods []*corev1.Pod
	// Volumes has the nodes that can reach each of the pod's volumes.
	Volumes []*corev1.NodeSelector
	// Others is the bandwidth that all other groups use.
	Others Usage
	// Strict rules a node out if any peer is beyond its maxNetworkCost.
	// Otherwise it takes more peers beyond their bounds than within them.
	Strict bool
}

// Outcome is the kind of a decision.
type Outcome string

const (
	// Steered means that the pod has placed peers, and some node is within bounds.
	Steered Outcome = "Steered"
	// NoPeer means that nothing is placed that the pod calls or is called by. The
	// pod prefers to be near the rest of its group, where its peers will go.
	NoPeer Outcome = "NoPeer"
	// NoPlace means that the bounds rule out every node that the pod could use.
	// The decision requires nothing, and still prefers the cheapest.
	NoPlace Outcome = "NoPlace"
	// NoNode means that the pod's own rules leave no node to choose from.
	NoNode Outcome = "NoNode"
	// NotMember means that the group does not list the pod's workload.
	NotMember Outcome = "NotMember"
)

// Decision is the node affinity to add to a pod.
type Decision struct {
	Outcome Outcome
	// Message explains the outcome, and is short enough for an Event.
	Message string
	// Required must all hold. It is empty if no node is ruled out.
	Required []corev1.NodeSelectorRequirement
	// Preferred has at most four terms.
	Preferred []corev1.PreferredSchedulingTerm
}

// Decide returns where a pod must and should go. For a given group and zones, it
// takes time in proportion to the nodes plus the pods. Their order does not matter.
func Decide(r Request) Decision {
	workload, ok := r.Graph.WorkloadOf(r.Pod)
	if !ok {
		return Decision{Outcome: NotMember, Message: fmt.Sprintf(
			"the AppGroup has no workload with the selector %q in this namespace; set the label %s to a workload's selector, not its name",
			workload, v1alpha1.LabelWorkload)}
	}
	nodes := r.Cluster.usableBy(r.Pod, r.Volumes)
	if len(nodes) == 0 {
		return Decision{Outcome: NoNode, Message: "no node matches the pod's own node selector, affinity, tolerations and volumes"}
	}
	placed := r.Cluster.locate(r.Graph, r.Pods, r.Pod)
	ties := placed.tiesOf(r.Graph, workload)
	if len(ties) == 0 {
		return Decision{
			Outcome:   NoPeer,
			Message:   fmt.Sprintf("no pod that %q calls or is called by is placed yet", workload),
			Preferred: prefer(newJudge(r, placed, placed.looseTies(r.Graph, workload)).rate(nodes)),
		}
	}
	all := newJudge(r, placed, ties).rate(nodes)
	allowed := within(all)
	if len(allowed) == 0 {
		return Decision{Outcome: NoPlace, Message: explainNoPlace(workload, all), Preferred: prefer(all)}
	}
	return Decision{
		Outcome:   Steered,
		Message:   explainSteered(workload, allowed, len(nodes)),
		Required:  require(allowed, nodes),
		Preferred: prefer(allowed),
	}
}

func explainSteered(workload string, allowed []rating, usable int) string {
	best := cheapest(allowed)
	return fmt.Sprintf("%d of %d nodes are within the bounds of %q; the cheapest is %s, at a network cost of %d",
		len(allowed), usable, workload, best.node.place.Node, best.cost)
}

func explainNoPlace(workload string, all []rating) string {
	best := cheapest(all)
	return fmt.Sprintf("none of %d nodes is within the bounds of %q; on the cheapest, %s, %s",
		len(all), workload, best.node.place.Node, best.objection)
}
