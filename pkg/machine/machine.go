// Package topology describes a machine's CPUs, caches, NUMA nodes and NICs, and reads
// that description from sysfs.
//
// Ids are the kernel's. They may be sparse, so none is an index. A core or a
// cache is the set of its CPUs, because the kernel's ids for them may repeat
// across sockets or be missing.
package topology

import (
	"math"
	"slices"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Machine is the hardware at one moment. Apart from Offline, its sets of CPUs
// hold online ones only. The sets of one list never overlap.
type Machine struct {
	// CPUs are the online CPUs.
	CPUs mask.Set `json:"cpus"`
	// Offline are the CPUs that are present but not online.
	Offline mask.Set `json:"offline,omitzero"`
	// Isolated are the CPUs that isolcpus took from the kernel's scheduler.
	Isolated mask.Set `json:"isolated,omitzero"`
	// Efficiency are the CPUs of a hybrid processor's slower cores.
	Efficiency mask.Set `json:"efficiency,omitzero"`
	// Cores cover CPUs, in the order of their lowest CPU.
	Cores []mask.Set `json:"cores"`
	// L3Caches are in the same order. A CPU may have none.
	L3Caches []mask.Set `json:"l3Caches"`
	// L3CacheIDs has a number for each of L3Caches, which no other has and which
	// outlasts CPUs going offline, as far as the kernel allows.
	L3CacheIDs []int `json:"l3CacheIDs,omitempty"`
	// Sockets cover CPUs, in the order of their ids.
	Sockets []Socket `json:"sockets"`
	// NUMANodes are in the order of their ids. There is one at least, but a CPU
	// may be in none.
	NUMANodes []NUMANode `json:"numaNodes"`
	// PageSizes are the sizes of hugepages that the kernel has, in ascending order.
	PageSizes []hugepage.Size `json:"pageSizes,omitempty"`
	// NICs are in the order of their names.
	NICs []NIC `json:"nics,omitempty"`
	// Warnings say what had to be guessed.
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
	// Hugepages holds the pools that are not empty.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
	// Distances holds the relative cost of reaching each NUMA node, by its id.
	// It is empty if the firmware does not say.
	Distances map[int]int `json:"distances,omitempty"`
}

// NUMANode returns the NUMA node with the given id.
func (m *Machine) NUMANode(id int) (NUMANode, bool) {
	for i := range m.NUMANodes {
		if m.NUMANodes[i].ID == id {
			return m.NUMANodes[i], true
		}
	}
	return NUMANode{}, false
}

// HomeNode returns the id of the NUMA node nearest to from that has both CPUs
// and memory, which is usually from itself. If none has both, memory is enough.
// Among equals the lowest id wins.
func (m *Machine) HomeNode(from NUMANode) int {
	if id, ok := m.nearest(from, func(n *NUMANode) bool { return n.Memory > 0 && !n.CPUs.IsZero() }); ok {
		return id
	}
	id, _ := m.nearest(from, func(n *NUMANode) bool { return n.Memory > 0 })
	return id
}

// nearest returns from's own id, and false, if no NUMA node is suitable.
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

// SocketOf returns the lowest id of a socket that has any of cpus, or 0.
func (m *Machine) SocketOf(cpus mask.Set) int {
	for i := range m.Sockets {
		if m.Sockets[i].CPUs.Overlaps(cpus) {
			return m.Sockets[i].ID
		}
	}
	return 0
}

// ThreadsPerCore returns the size of the largest core that has any of cpus.
func (m *Machine) ThreadsPerCore(cpus mask.Set) int {
	threads := 0
	for i := range m.Cores {
		if m.Cores[i].Overlaps(cpus) {
			threads = max(threads, m.Cores[i].Len())
		}
	}
	return threads
}

// L3CacheID returns the id of L3Caches[index], which is index if it has none.
func (m *Machine) L3CacheID(index int) int {
	if index < len(m.L3CacheIDs) {
		return m.L3CacheIDs[index]
	}
	return index
}

// NUMANodeIDs returns the ids of all NUMA nodes.
func (m *Machine) NUMANodeIDs() mask.Set {
	var ids mask.Set
	for i := range m.NUMANodes {
		ids.Add(m.NUMANodes[i].ID)
	}
	return ids
}

func (m *Machine) addPageSize(size hugepage.Size) {
	if i, known := slices.BinarySearch(m.PageSizes, size); !known {
		m.PageSizes = slices.Insert(m.PageSizes, i, size)
	}
}
