package steer

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

// presence counts the placed pods of one workload.
type presence struct {
	inDomain map[cost.Domain]int64
	// nodes has an entry for each pod.
	nodes []*node
}

// placement has the presence of each workload that has a placed pod, by selector.
type placement map[string]*presence

// locate finds a group's pods other than except, which may be nil. A pod that
// the scheduler has nominated for a node counts as being there.
func (c *Cluster) locate(graph *appgroup.Graph, pods []*corev1.Pod, except *corev1.Pod) placement {
	placed := placement{}
	for _, pod := range pods {
		n := c.byName[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)]
		workload, member := graph.WorkloadOf(pod)
		if n == nil || !member || ending(pod) || except != nil && pod.Name == except.Name {
			continue
		}
		p := placed[workload]
		if p == nil {
			p = &presence{inDomain: map[cost.Domain]int64{}}
			placed[workload] = p
		}
		p.inDomain[n.place.Domain]++
		p.nodes = append(p.nodes, n)
	}
	return placed
}

func ending(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// tie is an edge as one of its ends sees it.
type tie struct {
	appgroup.Edge
	outgoing bool
	peers    *presence
}

// ends orders a pod's domain and its peer's as the edge's traffic runs.
func (t tie) ends(own, peer cost.Domain) (from, to cost.Domain) {
	if t.outgoing {
		return own, peer
	}
	return peer, own
}

// tiesOf returns a workload's edges, in both directions, that have a placed pod
// at the other end.
func (p placement) tiesOf(graph *appgroup.Graph, workload string) []tie {
	var ties []tie
	for _, edge := range graph.EdgesOf(workload) {
		if peers := p[edge.To]; edge.From == workload && peers != nil {
			ties = append(ties, tie{Edge: edge, outgoing: true, peers: peers})
		}
		if peers := p[edge.From]; edge.To == workload && peers != nil {
			ties = append(ties, tie{Edge: edge, peers: peers})
		}
	}
	return ties
}

// looseTies ties a pod without bounds to everything placed, leaving out workloads
// with no edge. Left alone, the scheduler would spread the first replicas over all
// regions, and no later choice could bring their peers close to all of them.
func (p placement) looseTies(graph *appgroup.Graph, workload string) []tie {
	var ties []tie
	for other, peers := range p {
		if len(graph.EdgesOf(workload)) > 0 && len(graph.EdgesOf(other)) > 0 {
			ties = append(ties, tie{outgoing: true, peers: peers})
		}
	}
	return ties
}
