// Package top is the logic of `kubectl numa top`. From a snapshot of API objects it works out who holds what on each
// node and what is free, and renders that as a picture of the CPUs or as a summary table. It does no I/O.
package top

import (
	"cmp"
	"maps"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/cpumap"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Report says what is held and what is free on each node. The nodes are sorted by name.
type Report struct {
	Nodes []Node `json:"nodes"`
	// Partial means that the user may not list the claims of all namespaces. Unseen claims were not counted, so the report
	// may show too much as free.
	Partial bool `json:"partial"`
}

// Node is the part of a [Report] about one node: its devices by NUMA node, and the claims that use them.
type Node struct {
	Name string `json:"name"`
	// Published is false if the driver has no ResourceSlice for the node.
	Published bool       `json:"published"`
	NUMANodes []NUMANode `json:"numaNodes"`
	// Shares says what each request of a claim was given on the node. It is sorted by namespace, and then by claim name.
	Shares []snapshot.Share `json:"shares"`
}

// NUMANode is a NUMA node for which the driver has published at least one device.
type NUMANode struct {
	ID   int    `json:"id"`
	Role string `json:"role,omitempty"`
	// Caches has the NUMA node's cores, grouped by L3 cache. It is built from two device attributes: cpuMap (the layout of
	// caches and cores) and cpuList (a device's own CPUs). If either attribute is missing, Caches is empty, and the CPUs
	// are not drawn.
	Caches []cpumap.Cache `json:"caches,omitempty"`
	// Reserved are the NUMA node's CPUs that no device offers and no claim holds. If Caches is empty, the NUMA node's CPUs
	// are unknown, and Reserved is empty too.
	Reserved mask.Set `json:"reserved,omitzero"`
	// Unprepared counts the exclusive CPUs that the scheduler has allocated to claims which the node has not prepared
	// yet. Which CPUs those claims will get is not known.
	Unprepared int64    `json:"unprepared,omitempty"`
	Devices    []Device `json:"devices"`
}

// Device is one device of the driver's ResourceSlices.
type Device struct {
	Name     string                               `json:"name"`
	Tier     v1alpha1.Tier                        `json:"tier"`
	Pool     string                               `json:"pool,omitempty"`
	CPUs     mask.Set                             `json:"cpus,omitzero"`
	Capacity map[resourceapi.QualifiedName]Amount `json:"capacity"`
}

// Amount is the total of one of a device's capacities, and how much of it the scheduler can still allocate.
type Amount struct {
	Free  resource.Quantity `json:"free"`
	Total resource.Quantity `json:"total"`
}

// New works out what is held and what is free on each node of the cluster.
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
	for _, id := range slices.Sorted(maps.Keys(devices)) {
		node.NUMANodes = append(node.NUMANodes, newNUMANode(id, devices[id], shares))
	}
	return node
}

func newNUMANode(id int, devices []resourceapi.Device, shares []snapshot.Share) NUMANode {
	n := NUMANode{ID: id, Role: attribute(devices[0], v1alpha1.AttributeRole)}
	var cpuMap string
	var offeredOrHeld mask.Set
	allListed := true
	// The order of the slices follows the load. List a NUMA node's exclusive CPUs first all the same, and then its pools.
	rank := func(d resourceapi.Device) int {
		last := []v1alpha1.Tier{v1alpha1.TierShared, v1alpha1.TierReclaimed}
		return slices.Index(last, v1alpha1.Tier(attribute(d, v1alpha1.AttributeTier)))
	}
	slices.SortStableFunc(devices, func(a, b resourceapi.Device) int { return rank(a) - rank(b) })
	for _, published := range devices {
		d := newDevice(published, shares)
		if _, hasCPUs := d.Capacity[v1alpha1.CapacityCPU]; hasCPUs && !isReclaimed(d) && d.CPUs.IsZero() {
			allListed = false // Without the device's cpuList, its CPUs would be mistaken for reserved ones.
		}
		for i := range shares {
			if s := &shares[i]; s.Device == d.Name && !s.Prepared && isExclusive(d) {
				n.Unprepared += new(s.Amounts[v1alpha1.CapacityCPU]).Value()
			}
		}
		cpuMap = cmp.Or(cpuMap, attribute(published, v1alpha1.AttributeCPUMap))
		n.Devices, offeredOrHeld = append(n.Devices, d), offeredOrHeld.Union(d.CPUs)
	}
	if caches, err := cpumap.Parse(cpuMap); err == nil && allListed {
		for _, share := range shares {
			offeredOrHeld = offeredOrHeld.Union(heldBy(share))
		}
		n.Caches, n.Reserved = caches, slices.Concat(caches...).CPUs().Minus(offeredOrHeld)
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
		// A device's capacity can shrink below the amount that is already allocated to claims. Report 0 as free then, and not
		// a negative amount.
		if free.Sign() < 0 {
			free.Set(0)
		}
		d.Capacity[name] = Amount{Free: free, Total: capacity.Value}
	}
	return d
}

// attribute returns a string attribute of a device, or "" if the device does not have it.
func attribute(d resourceapi.Device, name resourceapi.QualifiedName) string {
	return ptr.Deref(d.Attributes[name].StringValue, "")
}

// heldBy returns a share's exclusive CPUs. If the CPU list in the claim's status does not parse, it returns none.
func heldBy(share snapshot.Share) mask.Set {
	cpus, _ := mask.Parse(share.CPUs)
	return cpus
}
