// Package synthetic makes up regular machines, as values or as sysfs trees, and
// changes such trees as the kernel would.
package synthetic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

const (
	maxNUMANodes = 256
	// maxMemory is the most that the kernel's meminfo is read as.
	maxMemory = 1<<50 - 1
)

// Spec describes a machine. Its CPUs are numbered as Linux does on x86: the
// first thread of every core, then the second, so that the siblings of a machine
// with C cores are n and n+C. Efficiency cores come last.
type Spec struct {
	// Sockets defaults to 1.
	Sockets int
	// Cores is the number in each socket, and defaults to 1.
	Cores int
	// Threads is the number in each core, and defaults to 1.
	Threads int
	// EfficiencyCores is the number in each socket, beside Cores. They have one
	// thread, and are in the socket's last NUMA node and last L3 cache.
	EfficiencyCores int
	// CoresPerL3 defaults to all of a socket's. The last cache of a socket is
	// smaller if the number does not divide Cores.
	CoresPerL3 int
	// NoL3 leaves out the caches.
	NoL3 bool
	// NUMANodesPerSocket must divide Cores, and defaults to 1.
	NUMANodesPerSocket int
	// MemoryOnlyNodes is the number of NUMA nodes without CPUs. They come last,
	// and the first is nearest to the first node with CPUs, and so on in turn.
	MemoryOnlyNodes int
	// NUMANodeIDs has an id for each NUMA node. The default counts from 0.
	NUMANodeIDs mask.Set
	// Memoryless are the ids of the NUMA nodes that have no memory.
	Memoryless mask.Set
	// Memory is the bytes of the whole machine, hugepages included. The NUMA
	// nodes that have memory share it equally. It defaults to 4Gi each, beside
	// their hugepages.
	Memory int64
	// Hugepages is the bytes in the pools of each NUMA node that has memory. The
	// kernel has these page sizes, and always 2Mi and 1Gi.
	Hugepages hugepage.Amounts
	// Isolated are the CPUs of the kernel's isolcpus parameter.
	Isolated mask.Set
	// Offline are the CPUs that are not online.
	Offline mask.Set
}

// withCounts fills in the defaults that need no valid spec.
func (s Spec) withCounts() Spec {
	s.Sockets = cmp.Or(s.Sockets, 1)
	s.Cores = cmp.Or(s.Cores, 1)
	s.Threads = cmp.Or(s.Threads, 1)
	s.CoresPerL3 = cmp.Or(s.CoresPerL3, s.Cores)
	s.NUMANodesPerSocket = cmp.Or(s.NUMANodesPerSocket, 1)
	return s
}

// withDefaults needs counts that pass validateCounts.
func (s Spec) withDefaults() Spec {
	s = s.withCounts()
	s.NUMANodeIDs = cmp.Or(s.NUMANodeIDs, mask.Range(0, s.numaNodes()-1))
	s.Memory = cmp.Or(s.Memory, s.nodesWithMemory()*(4<<30+s.pooled()))
	return s
}

func (s Spec) cpuCount() int          { return s.Sockets * (s.Cores*s.Threads + s.EfficiencyCores) }
func (s Spec) cpus() mask.Set         { return mask.Range(0, s.cpuCount()-1) }
func (s Spec) nodesWithCPUs() int     { return s.Sockets * s.NUMANodesPerSocket }
func (s Spec) numaNodes() int         { return s.nodesWithCPUs() + s.MemoryOnlyNodes }
func (s Spec) nodesWithMemory() int64 { return int64(s.NUMANodeIDs.Minus(s.Memoryless).Len()) }

func (s Spec) pooled() (bytes int64) {
	for _, pool := range s.Hugepages {
		bytes += pool
	}
	return bytes
}

// Validate reports why there can be no such machine.
func (s Spec) Validate() error {
	if err := s.withCounts().validateCounts(); err != nil {
		return err
	}
	s = s.withDefaults()
	switch {
	case s.Offline.Contains(s.cpus()):
		return errors.New("every CPU is offline; leave one online")
	case s.NUMANodeIDs.Len() != s.numaNodes():
		return fmt.Errorf("%s are %d ids for %d NUMA nodes; give one for each", s.NUMANodeIDs, s.NUMANodeIDs.Len(), s.numaNodes())
	case !s.NUMANodeIDs.Contains(s.Memoryless):
		return fmt.Errorf("there is no NUMA node %s to be memoryless; choose from %s", s.Memoryless.Minus(s.NUMANodeIDs), s.NUMANodeIDs)
	case s.nodesWithMemory() == 0:
		return errors.New("every NUMA node is memoryless; leave memory in one")
	case s.Memory < 0 || s.Memory > maxMemory || s.pooled() > maxMemory:
		return errors.New("the memory, hugepages included, must be positive and less than 1Pi")
	case s.Memory/s.nodesWithMemory() < s.pooled():
		return fmt.Errorf("%s of memory cannot hold %s of hugepages on each of %d NUMA nodes", topology.FormatBytes(s.Memory), topology.FormatBytes(s.pooled()), s.nodesWithMemory())
	}
	return nil
}

func (s Spec) validateCounts() error {
	counts := []int{s.Sockets, s.Cores, s.Threads, s.EfficiencyCores, s.CoresPerL3, s.NUMANodesPerSocket, s.MemoryOnlyNodes}
	switch {
	case slices.Min(counts) < 0:
		return fmt.Errorf("a count is %d; none may be negative", slices.Min(counts))
	case slices.Max(counts) > mask.Limit:
		return fmt.Errorf("a count is %d; the limits are %d CPUs and %d NUMA nodes", slices.Max(counts), mask.Limit, maxNUMANodes)
	case s.cpuCount() > mask.Limit:
		return fmt.Errorf("%d CPUs are more than the limit of %d; cores counts those of one socket", s.cpuCount(), mask.Limit)
	case s.Cores%s.NUMANodesPerSocket != 0:
		return fmt.Errorf("%d cores do not divide into %d NUMA nodes per socket", s.Cores, s.NUMANodesPerSocket)
	case s.numaNodes() > maxNUMANodes:
		return fmt.Errorf("%d NUMA nodes are more than the limit of %d", s.numaNodes(), maxNUMANodes)
	}
	return nil
}
