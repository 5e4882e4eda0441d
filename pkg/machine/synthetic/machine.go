package synthetic

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// The distances between the NUMA nodes of a generated machine, on the kernel's scale where 10 is
// local.
const (
	distanceLocal      = 10
	distanceSameSocket = 12
	distanceRemote     = 21
	// distanceNoCPUs is added to the distance if either NUMA node has no CPUs.
	distanceNoCPUs = 7
)

// Machine returns the machine that the spec describes. It panics unless the spec passes
// [Spec.Validate].
func (s Spec) Machine() *machine.Machine {
	if err := s.Validate(); err != nil {
		panic("synthetic: " + err.Error())
	}
	s = s.withDefaults()
	online := s.cpus().Minus(s.Offline)
	m := &machine.Machine{
		CPUs:       online,
		Offline:    s.cpus().Minus(online),
		Isolated:   s.Isolated.Intersect(online),
		Efficiency: s.efficiencyCPUs(0, s.Sockets).Intersect(online),
		PageSizes:  s.Hugepages.Plus(hugepage.Amounts{hugepage.Size2Mi: 0, hugepage.Size1Gi: 0}).Sizes(),
	}
	m.Cores = s.online(s.cores())
	caches := s.caches()
	m.L3Caches = s.online(caches)
	for _, cache := range m.L3Caches {
		m.L3CacheIDs = append(m.L3CacheIDs, slices.IndexFunc(caches, cache.Overlaps))
	}
	for id := range s.Sockets {
		if cpus := s.partOfSocket(id, 0, s.Cores).Intersect(online); !cpus.IsZero() {
			m.Sockets = append(m.Sockets, machine.Socket{ID: id, CPUs: cpus})
		}
	}
	ids := slices.Collect(s.NUMANodeIDs.All())
	for i := range ids {
		m.NUMANodes = append(m.NUMANodes, s.numaNode(ids, i))
	}
	return m
}

// online returns the given sets of CPUs, such as cores or caches, without the spec's Offline CPUs, and
// sorted by lowest CPU. Sets that become empty are dropped.
func (s Spec) online(sets []mask.Set) []mask.Set {
	left := []mask.Set{}
	for _, set := range sets {
		if set = set.Minus(s.Offline); !set.IsZero() {
			left = append(left, set)
		}
	}
	slices.SortFunc(left, func(a, b mask.Set) int { return a.First() - b.First() })
	return left
}

func (s Spec) cores() (cores []mask.Set) {
	for core := range s.Sockets * s.Cores {
		cores = append(cores, s.cpusOf(core, 1))
	}
	for cpu := range s.efficiencyCPUs(0, s.Sockets).All() {
		cores = append(cores, mask.Of(cpu))
	}
	return cores
}

func (s Spec) caches() (caches []mask.Set) {
	if s.NoL3 {
		return nil
	}
	for socket := range s.Sockets {
		for core := 0; core < s.Cores; core += s.CoresPerL3 {
			caches = append(caches, s.partOfSocket(socket, core, min(s.CoresPerL3, s.Cores-core)))
		}
	}
	return caches
}

// cpusOf returns the CPUs of the given number of consecutive cores, starting at firstCore.
func (s Spec) cpusOf(firstCore, count int) mask.Set {
	var cpus mask.Set
	for thread := range s.Threads {
		first := thread*s.Sockets*s.Cores + firstCore
		cpus = cpus.Union(mask.Range(first, first+count-1))
	}
	return cpus
}

// efficiencyCPUs returns the efficiency CPUs of the given number of consecutive sockets, starting at firstSocket.
func (s Spec) efficiencyCPUs(firstSocket, count int) mask.Set {
	first := s.Sockets*s.Cores*s.Threads + firstSocket*s.EfficiencyCores
	return mask.Range(first, first+count*s.EfficiencyCores-1)
}

// partOfSocket returns the CPUs of the given number of consecutive cores of a socket, starting at firstCore. If the
// range includes the socket's last core, the result also has the socket's efficiency CPUs.
func (s Spec) partOfSocket(socket, firstCore, count int) mask.Set {
	cpus := s.cpusOf(socket*s.Cores+firstCore, count)
	if firstCore+count == s.Cores {
		cpus = cpus.Union(s.efficiencyCPUs(socket, 1))
	}
	return cpus
}

// numaNode generates the machine's i-th NUMA node, with its CPUs, memory and distances. The slice "ids" has the ids of
// all NUMA nodes, in order.
func (s Spec) numaNode(ids []int, i int) machine.NUMANode {
	node := machine.NUMANode{ID: ids[i], Distances: map[int]int{}}
	for j, other := range ids {
		node.Distances[other] = s.distance(i, j)
	}
	if i < s.nodesWithCPUs() {
		cores := s.Cores / s.NUMANodesPerSocket
		node.CPUs = s.partOfSocket(i/s.NUMANodesPerSocket, i%s.NUMANodesPerSocket*cores, cores).Minus(s.Offline)
	}
	if s.Memoryless.Has(node.ID) {
		return node
	}
	node.Memory = (s.Memory / s.nodesWithMemory()) &^ 1023
	for size, bytes := range s.Hugepages {
		if whole := bytes - bytes%int64(size); whole > 0 {
			node.Hugepages = node.Hugepages.Plus(hugepage.Amounts{size: whole})
		}
	}
	return node
}

// distance returns the distance between two NUMA nodes. The arguments are positions in the list of NUMA nodes, not ids.
func (s Spec) distance(a, b int) int {
	switch {
	case a == b:
		return distanceLocal
	case max(a, b) >= s.nodesWithCPUs():
		return distanceNoCPUs + s.distance(min(a, b), max(a, b)%s.nodesWithCPUs())
	case a/s.NUMANodesPerSocket == b/s.NUMANodesPerSocket:
		return distanceSameSocket
	default:
		return distanceRemote
	}
}
