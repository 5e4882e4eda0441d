package steer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

// Usage is the bandwidth that AppGroups take on each link between two zones or regions.
//
// If workload A calls workload B with a minBandwidth, that amount counts on every link from a pod of A to a pod of B.
// It counts once on each such link, however many replicas A and B have.
type Usage map[cost.Link]int64

// Add adds to u the bandwidth that one AppGroup takes, given the nodes that its pods are on.
func (u Usage) Add(graph *appgroup.Graph, pods []*corev1.Pod, cluster *Cluster) {
	u.add(cluster.locate(graph, pods, nil).flows(graph))
}

func (u Usage) add(flows map[flow]bool) {
	for f := range flows {
		u[f.link] += f.edge.MinBandwidth
	}
}

// flow is the traffic that one workload sends to another over one link between zones or regions.
type flow struct {
	edge appgroup.Edge
	link cost.Link
}

// flows returns the traffic that the scheduled pods send between zones or regions. For each edge of the AppGroup that
// has a minBandwidth, the result has one [flow] for each link between a calling pod and a called pod.
func (p placedPods) flows(graph *appgroup.Graph) map[flow]bool {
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
