package machine

import (
	"math"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Machine is a snapshot of the hardware. Every set of CPUs in it, except Offline, holds only online
// CPUs. No CPU is in two cores, two caches, two sockets or two NUMA nodes.
type Machine struct {
	// CPUs are the online CPUs.
	CPUs mask.Set `json:"cpus"`
	// Offline are the CPUs that are present but not online.
	Offline mask.Set `json:"offline,omitzero"`
	// Isolated are the CPUs that the kernel parameter isolcpus excludes from load balancing.
	Isolated mask.Set `json:"isolated,omitzero"`
	// Efficiency are the CPUs of a hybrid processor's slower cores.
	Efficiency mask.Set `json:"efficiency,omitzero"`
	// Cores has the CPUs of each core, sorted by lowest CPU. Every online CPU is in a core.
	Cores []mask.Set `json:"cores"`
	// L3Caches has the CPUs of each L3 cache, sorted by lowest CPU. A CPU may be in no cache.
	L3Caches []mask.Set `json:"l3Caches"`
	// L3CacheIDs has a unique id for each entry of L3Caches. As far as the kernel allows, a cache
	// keeps its id when CPUs go offline.
	L3CacheIDs []int `json:"l3CacheIDs,omitempty"`
	// Sockets are sorted by id. Every online CPU is in a socket.
	Sockets []Socket `json:"sockets"`
	// NUMANodes are sorted by id, and there is at least one. With faulty firmware, a CPU may be in no
	// NUMA node.
	NUMANodes []NUMANode `json:"numaNodes"`
	// PageSizes are the sizes of hugepages that the kernel has, in ascending order.
	PageSizes []hugepage.Size `json:"pageSizes,omitempty"`
	// NICs are sorted by name.
	NICs []NIC `json:"nics,omitempty"`
	// Warnings say what [Read] had to guess, because sysfs was incomplete or contradictory.
	Warnings []string `json:"warnings,omitempty"`
}

// Socket is a processor package.
type Socket struct {
	ID   int      `json:"id"`
	CPUs mask.Set `json:"cpus"`
}

// NUMANode is a NUMA node. It may lack CPUs, memory or both.
type NUMANode struct {
	ID   int      `json:"id"`
	CPUs mask.Set `json:"cpus"`
	// Memory is in bytes, and includes the hugepage pools.
	Memory int64 `json:"memory"`
	// Hugepages has the bytes in the hugepage pool of each page size. No entry is zero.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
	// Distances has the relative cost of reaching each NUMA node from this one, by the other NUMA node's
	// id. It is empty if the firmware reports no distances.
	Distances map[int]int `json:"distances,omitempty"`
}

// NUMANode returns the NUMA node with the given id, or false if there is none.
func (m *Machine) NUMANode(id int) (NUMANode, bool) {
	for i := range m.NUMANodes {
		if m.NUMANodes[i].ID == id {
			return m.NUMANodes[i], true
		}
	}
	return NUMANode{}, false
}

// HomeNode returns the id of the nearest NUMA node that has both CPUs and memory, which is usually
// the given NUMA node itself. If no NUMA node has both, it returns the nearest one with memory. Among
// equally near NUMA nodes the lowest id wins.
func (m *Machine) HomeNode(from NUMANode) int {
	if id, ok := m.nearest(from, func(n *NUMANode) bool { return n.Memory > 0 && !n.CPUs.IsZero() }); ok {
		return id
	}
	id, _ := m.nearest(from, func(n *NUMANode) bool { return n.Memory > 0 })
	return id
}

// CPUsNear returns the NUMA nodes whose CPUs are local to a device on the given NUMA nodes. A NUMA node without CPUs
// stands for its home node, and ids that the machine lacks are left out.
func (m *Machine) CPUsNear(numaNodes mask.Set) (near mask.Set) {
	for _, node := range m.NUMANodes {
		switch {
		case !numaNodes.Has(node.ID):
		case node.CPUs.IsZero():
			near.Add(m.HomeNode(node))
		default:
			near.Add(node.ID)
		}
	}
	return near
}

// nearest returns the id of the NUMA node that is closest to the given one, among those for which the given function
// returns true. If there is none, it returns the given NUMA node's id and false.
func (m *Machine) nearest(from NUMANode, suitable func(*NUMANode) bool) (id int, found bool) {
	if suitable(&from) {
		return from.ID, true
	}
	id, shortest := from.ID, math.MaxInt
	for i := range m.NUMANodes {
		if n := &m.NUMANodes[i]; suitable(n) && from.Distances[n.ID] < shortest {
			id, shortest, found = n.ID, from.Distances[n.ID], true
		}
	}
	return id, found
}

// SocketOf returns the id of the socket that has the given CPUs. If they span several sockets, it returns the lowest
// id. If they are in no socket, it returns 0.
func (m *Machine) SocketOf(cpus mask.Set) int {
	for i := range m.Sockets {
		if m.Sockets[i].CPUs.Overlaps(cpus) {
			return m.Sockets[i].ID
		}
	}
	return 0
}

// ThreadsPerCore returns the number of online threads in the largest of the cores that the given CPUs belong to. It
// returns 0 if the CPUs belong to no core.
func (m *Machine) ThreadsPerCore(cpus mask.Set) int {
	threads := 0
	for i := range m.Cores {
		if m.Cores[i].Overlaps(cpus) {
			threads = max(threads, m.Cores[i].Len())
		}
	}
	return threads
}

// NUMANodeIDs returns the ids of all NUMA nodes.
func (m *Machine) NUMANodeIDs() mask.Set {
	var ids mask.Set
	for i := range m.NUMANodes {
		ids.Add(m.NUMANodes[i].ID)
	}
	return ids
}
