package synthetic

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// The distances between NUMA nodes.
const (
	distanceLocal      = 10
	distanceSameSocket = 12
	distanceRemote     = 21
	// distanceNoCPUs is added for a node without CPUs.
	distanceNoCPUs = 7
)

// Machine returns what [topology.Read] finds in the tree of [Spec.WriteTo]. It
// panics unless the spec passes [Spec.Validate].
func (s Spec) Machine() *topology.Machine {
	if err := s.Validate(); err != nil {
		panic("synthetic: " + err.Error())
	}
	s = s.withDefaults()
	online := s.cpus().Minus(s.Offline)
	m := &topology.Machine{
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
			m.Sockets = append(m.Sockets, topology.Socket{ID: id, CPUs: cpus})
		}
	}
	ids := slices.Collect(s.NUMANodeIDs.All())
	for i := range ids {
		m.NUMANodes = append(m.NUMANodes, s.numaNode(ids, i))
	}
	return m
}

// online returns what is online of each set, in the order of their lowest CPU.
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

// cpusOf returns the CPUs of count consecutive cores.
func (s Spec) cpusOf(firstCore, count int) mask.Set {
	var cpus mask.Set
	for thread := range s.Threads {
		first := thread*s.Sockets*s.Cores + firstCore
		cpus = cpus.Union(mask.Range(first, first+count-1))
	}
	return cpus
}

// efficiencyCPUs returns those of count consecutive sockets.
func (s Spec) efficiencyCPUs(firstSocket, count int) mask.Set {
	first := s.Sockets*s.Cores*s.Threads + firstSocket*s.EfficiencyCores
	return mask.Range(first, first+count*s.EfficiencyCores-1)
}

// partOfSocket returns the CPUs of count consecutive cores of a socket, and with
// its last core the efficiency cores.
func (s Spec) partOfSocket(socket, firstCore, count int) mask.Set {
	cpus := s.cpusOf(socket*s.Cores+firstCore, count)
	if firstCore+count == s.Cores {
		cpus = cpus.Union(s.efficiencyCPUs(socket, 1))
	}
	return cpus
}

// numaNode returns the NUMA node whose id is ids[i].
func (s Spec) numaNode(ids []int, i int) topology.NUMANode {
	node := topology.NUMANode{ID: ids[i], Distances: map[int]int{}}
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

// distance takes the positions of two NUMA nodes.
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
