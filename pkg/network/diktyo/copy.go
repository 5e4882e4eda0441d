package diktyo

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// DeepCopy returns a copy that shares nothing with g.
func (g *AppGroup) DeepCopy() *AppGroup {
	if g == nil {
		return nil
	}
	return new(g.clone())
}

// DeepCopy returns a copy that shares nothing with t.
func (t *NetworkTopology) DeepCopy() *NetworkTopology {
	if t == nil {
		return nil
	}
	return new(t.clone())
}

// DeepCopyObject implements [runtime.Object].
func (g *AppGroup) DeepCopyObject() runtime.Object { return g.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (t *NetworkTopology) DeepCopyObject() runtime.Object { return t.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *AppGroupList) DeepCopyObject() runtime.Object {
	return &AppGroupList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy(), Items: cloneAll(l.Items)}
}

// DeepCopyObject implements [runtime.Object].
func (l *NetworkTopologyList) DeepCopyObject() runtime.Object {
	return &NetworkTopologyList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy(), Items: cloneAll(l.Items)}
}

func cloneAll[T interface{ clone() T }](items []T) []T {
	items = slices.Clone(items)
	for i := range items {
		items[i] = items[i].clone()
	}
	return items
}

func (g AppGroup) clone() AppGroup {
	g.ObjectMeta = *g.ObjectMeta.DeepCopy()
	g.Spec.Workloads = cloneAll(g.Spec.Workloads)
	g.Status.TopologyOrder = slices.Clone(g.Status.TopologyOrder)
	return g
}

func (m Member) clone() Member {
	m.Dependencies = cloneAll(m.Dependencies)
	return m
}

func (d Dependency) clone() Dependency {
	d.MinBandwidth = d.MinBandwidth.DeepCopy()
	if d.MaxNetworkCost != nil {
		d.MaxNetworkCost = new(*d.MaxNetworkCost)
	}
	return d
}

func (t NetworkTopology) clone() NetworkTopology {
	t.ObjectMeta = *t.ObjectMeta.DeepCopy()
	t.Spec.Weights = cloneAll(t.Spec.Weights)
	return t
}

func (w Weights) clone() Weights {
	w.TopologyList = cloneAll(w.TopologyList)
	return w
}

func (t Topology) clone() Topology {
	t.OriginList = cloneAll(t.OriginList)
	return t
}

func (o Origin) clone() Origin {
	o.CostList = cloneAll(o.CostList)
	return o
}

func (d Destination) clone() Destination {
	d.BandwidthCapacity = d.BandwidthCapacity.DeepCopy()
	d.BandwidthAllocated = d.BandwidthAllocated.DeepCopy()
	return d
}
