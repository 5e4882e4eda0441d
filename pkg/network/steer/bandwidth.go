package steer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

// Usage is the bandwidth that groups take on each link.
//
// A dependency takes its minBandwidth once on every link that leads from a pod
// of the caller to a pod of the workload called, however many replicas they have.
type Usage map[cost.Link]int64

// Add adds what the placed pods of one group take.
func (u Usage) Add(graph *appgroup.Graph, pods []*corev1.Pod, cluster *Cluster) {
	u.add(cluster.locate(graph, pods, nil).flows(graph))
}

func (u Usage) add(flows map[flow]bool) {
	for f := range flows {
		u[f.link] += f.edge.MinBandwidth
	}
}

// flow is an edge's traffic over one link.
type flow struct {
	edge appgroup.Edge
	link cost.Link
}

func (p placement) flows(graph *appgroup.Graph) map[flow]bool {
	flows := map[flow]bool{}
	for _, edge := range graph.Edges() {
		callers, callees := p[edge.From], p[edge.To]
		if edge.MinBandwidth == 0 || callers == nil || callees == nil {
			continue
		}
		for from := range callers.inDomain {
			for to := range callees.inDomain {
				if link, crosses := cost.Crossing(from, to); crosses {
					flows[flow{edge, link}] = true
				}
			}
		}
	}
	return flows
}
