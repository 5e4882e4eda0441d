// Package synthetic makes up regular machines, as values or as sysfs trees.
package synthetic

import (
	"cmp"
	"fmt"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// The distances between NUMA nodes.
const (
	distanceLocal      = 10
	distanceSameSocket = 12
	distanceRemote     = 21
)

// Spec describes a machine. Its CPUs are numbered as Linux does on x86: the
// first thread of every core, then the second, so that the siblings of a machine
// with C cores are n and n+C.
type Spec struct {
	// Sockets defaults to 1.
	Sockets int
	// Cores is the number in each socket, and defaults to 1.
	Cores int
	// Threads is the number in each core, and defaults to 1.
	Threads int
	// CoresPerL3 defaults to all of a socket's. The last cache of a socket is
	// smaller if the number does not divide Cores.
	CoresPerL3 int
	// NUMANodesPerSocket must divide Cores, and defaults to 1.
	NUMANodesPerSocket int
	// Memory is the bytes of the whole machine, hugepages included. The NUMA
	// nodes share it equally. It defaults to 4Gi each, beside their hugepages.
	Memory int64
	// Hugepages is the bytes in each NUMA node's pools.
	Hugepages hugepage.Amounts
	// Isolated are the CPUs of the kernel's isolcpus parameter.
	Isolated mask.Set
}

func (s Spec) withDefaults() Spec {
	s.Sockets = cmp.Or(s.Sockets, 1)
	s.Cores = cmp.Or(s.Cores, 1)
	s.Threads = cmp.Or(s.Threads, 1)
	s.CoresPerL3 = cmp.Or(s.CoresPerL3, s.Cores)
	s.NUMANodesPerSocket = cmp.Or(s.NUMANodesPerSocket, 1)
	s.Memory = cmp.Or(s.Memory, int64(s.numaNodes())*(4<<30+s.pooled()))
	return s
}

func (s Spec) numaNodes() int { return s.Sockets * s.NUMANodesPerSocket }

func (s Spec) pooled() (bytes int64) {
	for _, pool := range s.Hugepages {
		bytes += pool
	}
	return bytes
}

// Validate reports why there can be no such machine.
func (s Spec) Validate() error {
	s = s.withDefaults()
	switch {
	case min(s.Sockets, s.Cores, s.Threads, s.CoresPerL3, s.NUMANodesPerSocket) < 0:
		return fmt.Errorf("a count is %d; all must be positive", min(s.Sockets, s.Cores, s.Threads, s.CoresPerL3, s.NUMANodesPerSocket))
	case max(s.Sockets, s.Cores, s.Threads) > mask.Limit || s.Sockets*s.Cores*s.Threads > mask.Limit:
		return fmt.Errorf("%d sockets of %d cores of %d threads are more than the limit of %d CPUs", s.Sockets, s.Cores, s.Threads, mask.Limit)
	case s.Cores%s.NUMANodesPerSocket != 0:
		return fmt.Errorf("%d cores do not divide into %d NUMA nodes per socket", s.Cores, s.NUMANodesPerSocket)
	case s.Memory/int64(s.numaNodes()) < s.pooled():
		return fmt.Errorf("%d bytes of memory cannot hold %d bytes of hugepages on each of %d NUMA nodes", s.Memory, s.pooled(), s.numaNodes())
	}
	return nil
}

// Machine returns what [topology.Read] finds in the tree of [Spec.WriteTo]. It
// panics unless the spec passes [Spec.Validate].
func (s Spec) Machine() *topology.Machine {
	if err := s.Validate(); err != nil {
		panic("synthetic: " + err.Error())
	}
	s = s.withDefaults()
	m := &topology.Machine{CPUs: s.cpusOf(0, s.Sockets*s.Cores)}
	m.Isolated = s.Isolated.Intersect(m.CPUs)
	for core := range s.Sockets * s.Cores {
		m.Cores = append(m.Cores, s.cpusOf(core, 1))
	}
	for id := range s.Sockets {
		m.Sockets = append(m.Sockets, topology.Socket{ID: id, CPUs: s.cpusOf(id*s.Cores, s.Cores)})
		for core := 0; core < s.Cores; core += s.CoresPerL3 {
			m.L3Caches = append(m.L3Caches, s.cpusOf(id*s.Cores+core, min(s.CoresPerL3, s.Cores-core)))
		}
	}
	for id := range s.numaNodes() {
		m.NUMANodes = append(m.NUMANodes, s.numaNode(id))
	}
	return m
}

// cpusOf returns the CPUs of count consecutive cores.
func (s Spec) cpusOf(firstCore, count int) mask.Set {
	var cpus mask.Set
	for thread := range s.Threads {
		first := thread*s.Sockets*s.Cores + firstCore
		cpus = cpus.Union(mask.Range(first, first+count-1))
	}
	return cpus
}

func (s Spec) numaNode(id int) topology.NUMANode {
	cores := s.Cores / s.NUMANodesPerSocket
	node := topology.NUMANode{
		ID:        id,
		CPUs:      s.cpusOf(id*cores, cores),
		Memory:    (s.Memory / int64(s.numaNodes())) &^ 1023,
		Distances: map[int]int{},
	}
	for size, bytes := range s.Hugepages {
		if whole := bytes - bytes%int64(size); whole > 0 {
			node.Hugepages = node.Hugepages.Plus(hugepage.Amounts{size: whole})
		}
	}
	for other := range s.numaNodes() {
		node.Distances[other] = s.distance(id, other)
	}
	return node
}

func (s Spec) distance(a, b int) int {
	switch {
	case a == b:
		return distanceLocal
	case a/s.NUMANodesPerSocket == b/s.NUMANodesPerSocket:
		return distanceSameSocket
	default:
		return distanceRemote
	}
}
