// Package synthetic generates a [machine.Machine] from a short [Spec], for simulation and tests.
package synthetic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	maxNUMANodes = 256
	// maxMemory is the largest MemTotal, in bytes, that package machine can parse.
	maxMemory = 1<<50 - 1
)

// Spec describes a machine. Its CPUs are numbered as Linux numbers them on x86: the first thread of
// every core, then the second thread, and so on. On a machine with C cores, CPUs n and n+C are
// therefore siblings. Efficiency cores come last.
type Spec struct {
	// Sockets is the number of processor packages, and defaults to 1.
	Sockets int
	// Cores is the number of cores in each socket, and defaults to 1.
	Cores int
	// Threads is the number of threads in each core, and defaults to 1.
	Threads int
	// EfficiencyCores is the number of efficiency cores in each socket, in addition to Cores. Each
	// has one thread, and is in the socket's last NUMA node and last L3 cache.
	EfficiencyCores int
	// CoresPerL3 is the number of cores that share an L3 cache, and defaults to Cores. If it does
	// not divide Cores, the last cache of each socket is smaller.
	CoresPerL3 int
	// NoL3 makes a machine without L3 caches.
	NoL3 bool
	// NUMANodesPerSocket is the number of NUMA nodes among which each socket's cores are split evenly. It
	// must divide Cores, and defaults to 1.
	NUMANodesPerSocket int
	// MemoryOnlyNodes is the number of additional NUMA nodes without CPUs. They get the highest ids. Each of them is
	// nearest to one NUMA node with CPUs, and those are assigned round-robin, starting at the lowest id.
	MemoryOnlyNodes int
	// NUMANodeIDs has an id for each NUMA node, which allows gaps such as 0 and 8. The default is 0, 1, 2
	// and so on.
	NUMANodeIDs mask.Set
	// Memoryless are the ids of the NUMA nodes that have no memory.
	Memoryless mask.Set
	// Memory is the bytes of the whole machine, hugepages included. The NUMA nodes that have memory share
	// it equally. By default each of them has 4Gi plus its hugepages.
	Memory int64
	// Hugepages has the bytes of hugepages, by page size, that each NUMA node with memory gets. The
	// machine supports the page sizes listed here, and always 2Mi and 1Gi.
	Hugepages hugepage.Amounts
	// Isolated are the CPUs of the kernel's isolcpus parameter.
	Isolated mask.Set
	// Offline are the CPUs that are not online.
	Offline mask.Set
}

// withCounts fills in the defaults of the fields that count sockets, cores, threads and NUMA nodes. Unlike
// withDefaults, it cannot panic on an invalid spec.
func (s Spec) withCounts() Spec {
	s.Sockets = cmp.Or(s.Sockets, 1)
	s.Cores = cmp.Or(s.Cores, 1)
	s.Threads = cmp.Or(s.Threads, 1)
	s.CoresPerL3 = cmp.Or(s.CoresPerL3, s.Cores)
	s.NUMANodesPerSocket = cmp.Or(s.NUMANodesPerSocket, 1)
	return s
}

// withDefaults fills in all defaults. The spec must have passed validateCounts.
func (s Spec) withDefaults() Spec {
	s = s.withCounts()
	s.NUMANodeIDs = cmp.Or(s.NUMANodeIDs, mask.Range(0, s.numaNodes()-1))
	s.Memory = cmp.Or(s.Memory, s.nodesWithMemory()*(4<<30+s.Hugepages.Total()))
	return s
}

func (s Spec) cpuCount() int          { return s.Sockets * (s.Cores*s.Threads + s.EfficiencyCores) }
func (s Spec) cpus() mask.Set         { return mask.Range(0, s.cpuCount()-1) }
func (s Spec) nodesWithCPUs() int     { return s.Sockets * s.NUMANodesPerSocket }
func (s Spec) numaNodes() int         { return s.nodesWithCPUs() + s.MemoryOnlyNodes }
func (s Spec) nodesWithMemory() int64 { return int64(s.NUMANodeIDs.Minus(s.Memoryless).Len()) }

// Validate returns an error that says what to change, if no machine can match the spec.
func (s Spec) Validate() error {
	if err := s.withCounts().validateCounts(); err != nil {
		return err
	}
	s = s.withDefaults()
	switch ids, pools := s.NUMANodeIDs, s.Hugepages.Total(); {
	case s.Offline.Contains(s.cpus()):
		return errors.New("every CPU is offline; leave one online")
	case ids.Len() != s.numaNodes():
		return fmt.Errorf("%s are %d ids for %d NUMA nodes; give one for each", ids, ids.Len(), s.numaNodes())
	case !ids.Contains(s.Memoryless):
		return fmt.Errorf("there is no NUMA node %s to be memoryless; choose from %s", s.Memoryless.Minus(ids), ids)
	case s.nodesWithMemory() == 0:
		return errors.New("every NUMA node is memoryless; leave memory in one")
	case s.Memory < 0 || s.Memory > maxMemory || pools > maxMemory:
		return errors.New("the memory, hugepages included, must be positive and less than 1Pi")
	case s.Memory/s.nodesWithMemory() < pools:
		return fmt.Errorf("%s of memory cannot hold %s of hugepages on each of %d NUMA nodes",
			machine.FormatBytes(s.Memory), machine.FormatBytes(pools), s.nodesWithMemory())
	}
	return nil
}

func (s Spec) validateCounts() error {
	counts := []int{
		s.Sockets, s.Cores, s.Threads, s.EfficiencyCores, s.CoresPerL3, s.NUMANodesPerSocket, s.MemoryOnlyNodes,
	}
	switch least, most, cpus := slices.Min(counts), slices.Max(counts), s.cpuCount(); {
	case least < 0:
		return fmt.Errorf("a count is %d; none may be negative", least)
	case most > mask.Limit:
		return fmt.Errorf("a count is %d; the limits are %d CPUs and %d NUMA nodes", most, mask.Limit, maxNUMANodes)
	case cpus > mask.Limit:
		return fmt.Errorf("%d CPUs are more than the limit of %d; cores counts those of one socket", cpus, mask.Limit)
	case s.Cores%s.NUMANodesPerSocket != 0:
		return fmt.Errorf("%d cores do not divide into %d NUMA nodes per socket", s.Cores, s.NUMANodesPerSocket)
	case s.numaNodes() > maxNUMANodes:
		return fmt.Errorf("%d NUMA nodes are more than the limit of %d", s.numaNodes(), maxNUMANodes)
	}
	return nil
}
