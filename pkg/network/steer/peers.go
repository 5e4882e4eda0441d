package steer

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

// workloadPods says which zones and nodes the scheduled pods of one workload are in.
type workloadPods struct {
	inDomain map[cost.Domain]int64
	// nodes has the node of each pod, so a node appears once for every pod on it.
	nodes []*node
}

// placedPods says where an AppGroup's scheduled pods are. The key names their workload: it is the value of the pods'
// label [v1alpha1.LabelWorkload], such as "cart". A workload with no scheduled pod has no entry.
type placedPods map[string]*workloadPods

// locate finds the nodes of an AppGroup's pods. The last argument is a pod to leave out, or nil. A pod that the
// scheduler has nominated for a node counts as being on that node.
func (c *Cluster) locate(graph *appgroup.Graph, pods []*corev1.Pod, except *corev1.Pod) placedPods {
	placed := placedPods{}
	for _, pod := range pods {
		n := c.byName[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)]
		workload, member := graph.WorkloadOf(pod)
		leftOut := except != nil && pod.Name == except.Name
		if n == nil || !member || ending(pod) || leftOut {
			continue
		}
		p := placed[workload]
		if p == nil {
			p = &workloadPods{inDomain: map[cost.Domain]int64{}}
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

// peerEdge is an [appgroup.Edge] as seen from the pod whose node affinity is being decided.
type peerEdge struct {
	appgroup.Edge
	// outgoing means that the pod calls the peers, and not the reverse.
	outgoing bool
	// peers are the scheduled pods of the workload at the other end of the edge.
	peers *workloadPods
}

// ends returns the zones that the edge's calls go from and to, given the pod's own zone and a peer's zone.
func (e peerEdge) ends(own, peer cost.Domain) (from, to cost.Domain) {
	if e.outgoing {
		return own, peer
	}
	return peer, own
}

// peerEdgesOf returns a [peerEdge] for each workload that the given workload calls, and one for each workload that
// calls it. It leaves out workloads with no scheduled pod.
func (p placedPods) peerEdgesOf(graph *appgroup.Graph, workload string) []peerEdge {
	var edges []peerEdge
	for _, edge := range graph.EdgesOf(workload) {
		if peers := p[edge.To]; edge.From == workload && peers != nil {
			edges = append(edges, peerEdge{Edge: edge, outgoing: true, peers: peers})
		}
		if peers := p[edge.From]; edge.To == workload && peers != nil {
			edges = append(edges, peerEdge{Edge: edge, peers: peers})
		}
	}
	return edges
}

// edgesToGroup returns made-up edges from the given workload to every workload of the AppGroup that has a scheduled
// pod. These edges have no cost limit and need no bandwidth. If a workload has no real edge in the AppGroup, no made-up
// edge starts or ends at it.
//
// [Decide] uses the made-up edges while none of a pod's peers is scheduled, to keep the pod near the rest of its
// AppGroup. Otherwise the scheduler would spread a workload's first replicas over all regions, and a later peer could
// not be close to all of those replicas.
func (p placedPods) edgesToGroup(graph *appgroup.Graph, workload string) []peerEdge {
	var edges []peerEdge
	for other, peers := range p {
		if len(graph.EdgesOf(workload)) > 0 && len(graph.EdgesOf(other)) > 0 {
			edges = append(edges, peerEdge{outgoing: true, peers: peers})
		}
	}
	return edges
}
