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

// New checks a group and returns its graph. An error names the field to correct.
//
// A workload that appears only as a dependency is a member too. A dependency
// that is listed twice keeps the stricter of its figures.
func New(group *diktyo.AppGroup) (*Graph, error) {
	if err := checkSize(group.Spec.Workloads); err != nil {
		return nil, err
	}
	b := builder{namespace: group.Namespace, workloads: map[string]diktyo.Workload{}, edges: map[[2]string]Edge{}}
	for i, member := range group.Spec.Workloads {
		if err := b.addWorkload(member.Workload); err != nil {
			return nil, fmt.Errorf("spec.workloads[%d]: %w", i, err)
		}
	}
	for i, member := range group.Spec.Workloads {
		for j, dependency := range member.Dependencies {
			if err := b.addDependency(member.Workload, dependency, group.Spec.Workloads); err != nil {
				return nil, fmt.Errorf("spec.workloads[%d].dependencies[%d]: %w", i, j, err)
			}
		}
	}
	if len(b.workloads) > maxWorkloads {
		return nil, tooMany(len(b.workloads), "workloads", maxWorkloads)
	}
	return b.graph(group.Name, group.Spec.TopologySortingAlgorithm)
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

type builder struct {
	namespace string
	workloads map[string]diktyo.Workload
	edges     map[[2]string]Edge
	foreign   []diktyo.Workload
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
		return fmt.Errorf("selector %.80q is not a label value; use the value of %s on the workload's pods", w.Selector, v1alpha1.LabelWorkload)
	}
	if other, ok := b.workloads[w.Selector]; ok {
		return fmt.Errorf("selector %q already belongs to %.80q; list each workload once, with a selector of its own", w.Selector, other.Name)
	}
	b.workloads[w.Selector] = w
	return nil
}

// addUnlisted adds a workload that only a dependency names, unless it is a
// listed one under a wrong selector.
func (b *builder) addUnlisted(w diktyo.Workload, members []diktyo.Member) error {
	for _, member := range members {
		if m := member.Workload; b.local(m) && m.Kind == w.Kind && m.Name == w.Name {
			return fmt.Errorf("selector is %.80q, but %.80q is listed with %q; use the same in both", w.Selector, w.Name, m.Selector)
		}
	}
	return b.addWorkload(w)
}

func (b *builder) addDependency(caller diktyo.Workload, d diktyo.Dependency, members []diktyo.Member) error {
	edge, err := newEdge(caller, d)
	switch {
	case err != nil:
		return err
	case !b.local(d.Workload):
		return b.addWorkload(d.Workload)
	}
	if _, ok := b.workloads[edge.To]; !ok {
		if err := b.addUnlisted(d.Workload, members); err != nil {
			return err
		}
	}
	if b.local(caller) {
		ends := [2]string{edge.From, edge.To}
		b.edges[ends] = edge.tightenedBy(b.edges[ends])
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

func (b *builder) graph(name string, sort diktyo.Sort) (*Graph, error) {
	g := &Graph{namespace: b.namespace, name: name, foreign: b.foreign, index: map[string]int{}, edgesOf: map[string][]Edge{}}
	g.edges = slices.SortedFunc(maps.Values(b.edges), func(a, b Edge) int {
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
