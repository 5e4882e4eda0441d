// Package top works out, from API objects alone, who holds what on each node and what
// is free, and draws that. It does no I/O.
package top

import (
	"cmp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cpumap"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

// Report is the state of some nodes, in the order of their names.
type Report struct {
	Nodes []Node `json:"nodes"`
	// Partial means that claims may be missing, so that what is free is an upper bound.
	Partial bool `json:"partial"`
}

// Node is one node of the cluster.
type Node struct {
	Name string `json:"name"`
	// Published is false if the driver has no ResourceSlice for the node.
	Published bool       `json:"published"`
	NUMANodes []NUMANode `json:"numaNodes"`
	// Shares are in the order of their namespaces and claims.
	Shares []snapshot.Share `json:"shares"`
}

// NUMANode is a NUMA node that has a device.
type NUMANode struct {
	ID   int    `json:"id"`
	Role string `json:"role,omitempty"`
	// Caches is empty unless the driver has published all that a map of the CPUs needs.
	Caches []cpumap.Cache `json:"caches,omitempty"`
	// Reserved are the CPUs of Caches that are neither offered nor held.
	Reserved mask.Set `json:"reserved,omitzero"`
	// Unprepared counts the exclusive CPUs that are allocated, but not chosen yet.
	Unprepared int64    `json:"unprepared,omitempty"`
	Devices    []Device `json:"devices"`
}

// Device is a published device.
type Device struct {
	Name     string                               `json:"name"`
	Tier     v1alpha1.Tier                        `json:"tier"`
	Pool     string                               `json:"pool,omitempty"`
	CPUs     mask.Set                             `json:"cpus,omitzero"`
	Capacity map[resourceapi.QualifiedName]Amount `json:"capacity"`
}

// Amount is a capacity, and what the scheduler can still allocate of it.
type Amount struct {
	Free  resource.Quantity `json:"free"`
	Total resource.Quantity `json:"total"`
}

// New returns the report on the nodes of a snapshot.
func New(cluster snapshot.Cluster) Report {
	shares := map[string][]snapshot.Share{}
	for _, claim := range cluster.Claims {
		for _, share := range snapshot.Shares(claim) {
			shares[share.Node] = append(shares[share.Node], share)
		}
	}
	byNode := cluster.SlicesByNode()
	report := Report{Nodes: []Node{}, Partial: cluster.Partial}
	for _, node := range cluster.Nodes {
		report.Nodes = append(report.Nodes, newNode(node.Name, byNode[node.Name], shares[node.Name]))
	}
	slices.SortFunc(report.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return report
}

func newNode(name string, published []*resourceapi.ResourceSlice, shares []snapshot.Share) Node {
	node := Node{Name: name, NUMANodes: []NUMANode{}, Shares: append([]snapshot.Share{}, shares...)}
	slices.SortStableFunc(node.Shares, func(a, b snapshot.Share) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Claim, b.Claim))
	})
	devices := map[int][]resourceapi.Device{}
	for _, slice := range published {
		if slice.Spec.Driver != v1alpha1.DriverName {
			continue
		}
		node.Published = true
		for _, d := range slice.Spec.Devices {
			id := int(ptr.Deref(d.Attributes[v1alpha1.AttributeNUMANode].IntValue, 0))
			devices[id] = append(devices[id], d)
		}
	}
	for id := range devices {
		node.NUMANodes = append(node.NUMANodes, newNUMANode(id, devices[id], shares))
	}
	slices.SortFunc(node.NUMANodes, func(a, b NUMANode) int { return cmp.Compare(a.ID, b.ID) })
	return node
}

func newNUMANode(id int, devices []resourceapi.Device, shares []snapshot.Share) NUMANode {
	n := NUMANode{ID: id, Role: attribute(devices[0], v1alpha1.AttributeRole)}
	var cpuMap string
	var taken mask.Set
	listed := true
	for _, published := range devices {
		d := newDevice(published, shares)
		if _, hasCPUs := d.Capacity[v1alpha1.CapacityCPU]; hasCPUs && d.Tier != v1alpha1.TierReclaimed && d.CPUs.IsZero() {
			listed = false
		}
		for i := range shares {
			if s := &shares[i]; s.Device == d.Name && !s.Prepared && isExclusive(d) {
				n.Unprepared += new(s.Amounts[v1alpha1.CapacityCPU]).Value()
			}
		}
		cpuMap = cmp.Or(cpuMap, attribute(published, v1alpha1.AttributeCPUMap))
		n.Devices, taken = append(n.Devices, d), taken.Union(d.CPUs)
	}
	if caches, err := cpumap.Parse(cpuMap); err == nil && listed {
		for _, share := range shares {
			taken = taken.Union(heldBy(share))
		}
		n.Caches, n.Reserved = caches, slices.Concat(caches...).CPUs().Minus(taken)
	}
	return n
}

func newDevice(published resourceapi.Device, shares []snapshot.Share) Device {
	d := Device{
		Name:     published.Name,
		Tier:     v1alpha1.Tier(attribute(published, v1alpha1.AttributeTier)),
		Pool:     attribute(published, v1alpha1.AttributePool),
		Capacity: map[resourceapi.QualifiedName]Amount{},
	}
	if cpus, err := cpumap.ParseList(attribute(published, v1alpha1.AttributeCPUList)); err == nil {
		d.CPUs = cpus
	}
	for name, capacity := range published.Capacity {
		free := capacity.Value.DeepCopy()
		for i := range shares {
			if shares[i].Device == d.Name {
				free.Sub(shares[i].Amounts[name])
			}
		}
		// A device can shrink below what was allocated from it.
		if free.Sign() < 0 {
			free.Set(0)
		}
		d.Capacity[name] = Amount{Free: free, Total: capacity.Value}
	}
	return d
}

func attribute(d resourceapi.Device, name resourceapi.QualifiedName) string {
	return ptr.Deref(d.Attributes[name].StringValue, "")
}

// heldBy returns a share's exclusive CPUs, which are none if its status is garbled.
func heldBy(share snapshot.Share) mask.Set {
	cpus, _ := mask.Parse(share.CPUs)
	return cpus
}
