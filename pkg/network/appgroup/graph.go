// Package appgroup validates an AppGroup, and turns it into a graph of workloads and the calls
// between them. Throughout the package, a workload is identified by its selector.
package appgroup

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// Edge says that one workload of an AppGroup calls another, or that a workload's replicas call each other.
type Edge struct {
	// From is the calling workload, given by its [diktyo.Workload.Selector].
	From string
	// To is the called workload, given by its [diktyo.Workload.Selector].
	To string
	// Bounded means that the AppGroup sets a maxNetworkCost for these calls.
	Bounded bool
	// MaxCost is the AppGroup's maxNetworkCost for these calls, if Bounded is set.
	MaxCost      int64
	MinBandwidth int64
}

// Peer takes the workload at one end of the edge, and returns the workload at the other end.
func (e Edge) Peer(selector string) string {
	if e.From == selector {
		return e.To
	}
	return e.From
}

// Graph is a validated AppGroup: its workloads, with an [Edge] wherever one calls another. A Graph is immutable, so
// callers must not change the slices that its methods return.
type Graph struct {
	namespace, name string
	order           []diktyo.Position
	index           map[string]int
	edges           []Edge
	edgesOf         map[string][]Edge
	foreign         []diktyo.Workload
}

// Order returns the workloads in the order in which their pods are ungated, for the AppGroup's status. The AppGroup's
// spec.topologySortingAlgorithm determines the order.
func (g *Graph) Order() []diktyo.Position { return slices.Clone(g.order) }

// Index returns a workload's position in [Graph.Order], counted from 1. Pods of a workload with a lower index are
// ungated first. It returns 0 if the AppGroup has no such workload.
func (g *Graph) Index(selector string) int { return g.index[selector] }

// Edges returns all edges of the graph, one for each pair of a calling and a called workload.
func (g *Graph) Edges() []Edge { return g.edges }

// EdgesOf returns the edges from and to a workload.
func (g *Graph) EdgesOf(selector string) []Edge { return g.edgesOf[selector] }

// Foreign returns the workloads that the AppGroup lists in other namespaces. The graph leaves
// out these workloads and their edges.
func (g *Graph) Foreign() []diktyo.Workload { return g.foreign }

// WorkloadOf returns the selector of a pod's workload, which is the value of the pod's label [v1alpha1.LabelWorkload].
// It also reports whether the pod is a member of the AppGroup. A pod of another namespace never is.
func (g *Graph) WorkloadOf(pod metav1.Object) (string, bool) {
	labels := pod.GetLabels()
	selector := labels[v1alpha1.LabelWorkload]
	namesGroup := pod.GetNamespace() == g.namespace && labels[v1alpha1.LabelAppGroup] == g.name
	return selector, namesGroup && g.index[selector] > 0
}
