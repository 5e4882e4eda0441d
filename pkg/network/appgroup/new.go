package appgroup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

const (
	maxWorkloads    = 500
	maxDependencies = 5000
	maxNetworkCost  = 10_000
)

// New validates an AppGroup and returns its graph. An error names the field to correct.
//
// A workload that appears only as a dependency belongs to the AppGroup too. A dependency that is listed twice gets the
// lower maxNetworkCost and the higher minBandwidth.
func New(group *diktyo.AppGroup) (*Graph, error) {
	members := group.Spec.Workloads
	if err := checkSize(members); err != nil {
		return nil, err
	}
	g := &Graph{namespace: group.Namespace, name: group.Name, index: map[string]int{}, edgesOf: map[string][]Edge{}}
	b := builder{Graph: g, members: members, workloads: map[string]diktyo.Workload{}, byEnds: map[[2]string]Edge{}}
	for i, member := range members {
		if err := b.addWorkload(member.Workload); err != nil {
			return nil, fmt.Errorf("spec.workloads[%d]: %w", i, err)
		}
	}
	for i, member := range members {
		for j, dependency := range member.Dependencies {
			if err := b.addDependency(member.Workload, dependency); err != nil {
				return nil, fmt.Errorf("spec.workloads[%d].dependencies[%d]: %w", i, j, err)
			}
		}
	}
	if len(b.workloads) > maxWorkloads {
		return nil, tooMany(len(b.workloads), "workloads", maxWorkloads)
	}
	return b.finish(group.Spec.TopologySortingAlgorithm)
}

func checkSize(members []diktyo.Member) error {
	dependencies := 0
	for _, member := range members {
		dependencies += len(member.Dependencies)
	}
	switch {
	case len(members) == 0:
		return errors.New("spec.workloads is empty; list at least one workload")
	case len(members) > maxWorkloads:
		return tooMany(len(members), "workloads", maxWorkloads)
	case dependencies > maxDependencies:
		return tooMany(dependencies, "dependencies", maxDependencies)
	}
	return nil
}

func tooMany(count int, what string, limit int) error {
	return fmt.Errorf("spec.workloads has %d %s, and the limit is %d; split the group", count, what, limit)
}

// builder collects the workloads and edges of a [Graph] from the entries of an AppGroup's spec.workloads.
type builder struct {
	*Graph
	members   []diktyo.Member
	workloads map[string]diktyo.Workload
	byEnds    map[[2]string]Edge
}

func (b *builder) local(w diktyo.Workload) bool {
	return w.Namespace == "" || w.Namespace == b.namespace
}

func (b *builder) addWorkload(w diktyo.Workload) error {
	if !b.local(w) {
		if !slices.Contains(b.foreign, w) {
			b.foreign = append(b.foreign, w)
		}
		return nil
	}
	if w.Selector == "" || len(validation.IsValidLabelValue(w.Selector)) > 0 {
		return fmt.Errorf("selector %.80q is not a label value; use the value of %s on the workload's pods",
			w.Selector, v1alpha1.LabelWorkload)
	}
	if other, ok := b.workloads[w.Selector]; ok {
		return fmt.Errorf("selector %q already belongs to %.80q; list each workload once, with a selector of its own",
			w.Selector, other.Name)
	}
	b.workloads[w.Selector] = w
	return nil
}

// addUnlisted adds a workload that the AppGroup names only as a dependency. It fails if an entry of spec.workloads has
// the same kind and name but another selector, because one of the two selectors must be a mistake.
func (b *builder) addUnlisted(w diktyo.Workload) error {
	for _, member := range b.members {
		if m := member.Workload; b.local(m) && m.Kind == w.Kind && m.Name == w.Name {
			return fmt.Errorf("selector is %.80q, but %.80q is listed with %q; use the same in both",
				w.Selector, w.Name, m.Selector)
		}
	}
	return b.addWorkload(w)
}

func (b *builder) addDependency(caller diktyo.Workload, d diktyo.Dependency) error {
	edge, err := newEdge(caller, d)
	switch {
	case err != nil:
		return err
	case !b.local(d.Workload):
		return b.addWorkload(d.Workload)
	}
	if _, ok := b.workloads[edge.To]; !ok {
		if err := b.addUnlisted(d.Workload); err != nil {
			return err
		}
	}
	if b.local(caller) {
		ends := [2]string{edge.From, edge.To}
		b.byEnds[ends] = edge.tightenedBy(b.byEnds[ends])
	}
	return nil
}

func newEdge(caller diktyo.Workload, d diktyo.Dependency) (edge Edge, err error) {
	edge = Edge{From: caller.Selector, To: d.Workload.Selector}
	if d.MaxNetworkCost != nil {
		edge.Bounded, edge.MaxCost = true, *d.MaxNetworkCost
	}
	if edge.MaxCost < 0 || edge.MaxCost > maxNetworkCost {
		return Edge{}, fmt.Errorf("maxNetworkCost is %d; use 0 to %d", edge.MaxCost, maxNetworkCost)
	}
	if edge.MinBandwidth, err = diktyo.Bandwidth(d.MinBandwidth); err != nil {
		return Edge{}, fmt.Errorf("minBandwidth %w", err)
	}
	return edge, nil
}

func (e Edge) tightenedBy(other Edge) Edge {
	if other.Bounded && (!e.Bounded || other.MaxCost < e.MaxCost) {
		e.Bounded, e.MaxCost = true, other.MaxCost
	}
	e.MinBandwidth = max(e.MinBandwidth, other.MinBandwidth)
	return e
}

// finish indexes the edges and orders the workloads, and returns the completed Graph.
func (b *builder) finish(sort diktyo.Sort) (*Graph, error) {
	g := b.Graph
	g.edges = slices.SortedFunc(maps.Values(b.byEnds), func(a, b Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	for _, edge := range g.edges {
		g.edgesOf[edge.From] = append(g.edgesOf[edge.From], edge)
		if edge.To != edge.From {
			g.edgesOf[edge.To] = append(g.edgesOf[edge.To], edge)
		}
	}
	selectors := slices.Sorted(maps.Keys(b.workloads))
	order, err := newCalls(selectors, g.edges).order(sort)
	if err != nil {
		return nil, err
	}
	for i, v := range order {
		g.index[selectors[v]] = i + 1
		g.order = append(g.order, diktyo.Position{Workload: b.workloads[selectors[v]], Index: int32(i + 1)})
	}
	return g, nil
}
