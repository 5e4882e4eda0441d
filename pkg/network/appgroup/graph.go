// Package appgroup checks an AppGroup, and answers questions about the graph
// that it describes. A workload is known by its selector throughout.
package appgroup

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// Edge is a dependency between two workloads, or of one on itself.
type Edge struct {
	// From is the caller's selector, and To that of the workload it calls.
	From, To string
	// Bounded says that the edge may cost MaxCost at most.
	Bounded      bool
	MaxCost      int64
	MinBandwidth int64
}

// Peer returns the end of the edge that is not the given one.
func (e Edge) Peer(selector string) string {
	if e.From == selector {
		return e.To
	}
	return e.From
}

// Graph is a valid AppGroup. It does not change, and callers must not change
// the slices that it returns.
type Graph struct {
	namespace, name string
	order           []diktyo.Position
	index           map[string]int
	edges           []Edge
	edgesOf         map[string][]Edge
	foreign         []diktyo.Workload
}

// Order returns the workloads by the group's sort, as its status lists them.
func (g *Graph) Order() []diktyo.Position { return slices.Clone(g.order) }

// Index returns a workload's turn from 1, and 0 if the group lacks it.
func (g *Graph) Index(selector string) int { return g.index[selector] }

// Edges returns every edge once.
func (g *Graph) Edges() []Edge { return g.edges }

// EdgesOf returns the edges from and to a workload.
func (g *Graph) EdgesOf(selector string) []Edge { return g.edgesOf[selector] }

// Foreign returns the workloads that the group names in other namespaces. They
// and their edges are no part of the graph.
func (g *Graph) Foreign() []diktyo.Workload { return g.foreign }

// WorkloadOf returns the selector of a pod's workload, and whether the pod
// belongs to the group. A pod of another namespace never does.
func (g *Graph) WorkloadOf(pod metav1.Object) (string, bool) {
	labels := pod.GetLabels()
	selector := labels[v1alpha1.LabelWorkload]
	return selector, pod.GetNamespace() == g.namespace && labels[v1alpha1.LabelAppGroup] == g.name && g.index[selector] > 0
}
