package allocatable

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// defaultEvictionThreshold is the memory that a kubelet keeps back when nothing
// is configured.
const defaultEvictionThreshold = 100 << 20

// Kubelet is what the kubelet keeps back and what it lets pods have. The zero
// value stands for an unknown kubelet, which is assumed to have its defaults.
type Kubelet struct {
	// MilliCPU is in thousandths of a CPU.
	MilliCPU *Budget
	// ReservedCPUs is the kubelet's reservedSystemCPUs, which no Node shows.
	ReservedCPUs mask.Set
	// Memory is in bytes. Neither of its amounts includes hugepages.
	Memory *Budget
	// Hugepages is the allocatable bytes of each page size. Nil means unknown;
	// otherwise a size that is missing has none.
	Hugepages hugepage.Amounts
	// CountedHugepages is what each NUMA node is known to have offered within
	// Hugepages before. If the pools now exceed that, these pages are cut last.
	CountedHugepages map[int]hugepage.Amounts
}

// Budget is the kubelet's division of one resource.
type Budget struct {
	// Reserved is the kubelet's reservations and eviction threshold.
	Reserved int64
	// Allocatable is the most that all devices together may offer.
	Allocatable int64
}

// KubeletOf derives the kubelet's budgets from its Node's status. CPUs or
// memory that the status does not list stay unknown, and hugepages with memory.
func KubeletOf(node *corev1.Node) Kubelet {
	var k Kubelet
	if node == nil {
		return k
	}
	capacity, allocatable := node.Status.Capacity, node.Status.Allocatable
	if cpu, ok := allocatable[corev1.ResourceCPU]; ok {
		k.MilliCPU = newBudget(capacity.Cpu().MilliValue(), cpu.MilliValue())
	}
	if memory, ok := allocatable[corev1.ResourceMemory]; ok {
		k.Memory = newBudget(capacity.Memory().Value()-total(hugepagesOf(capacity)), memory.Value())
		k.Hugepages = hugepagesOf(allocatable)
	}
	return k
}

func newBudget(capacity, allocatable int64) *Budget {
	return &Budget{Reserved: max(capacity-allocatable, 0), Allocatable: allocatable}
}

func hugepagesOf(resources corev1.ResourceList) hugepage.Amounts {
	amounts := hugepage.Amounts{}
	for name, amount := range resources {
		text, isPool := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
		if size, err := hugepage.ParseSize(text); isPool && err == nil {
			amounts[size] += amount.Value()
		}
	}
	return amounts
}

func total(pools hugepage.Amounts) (bytes int64) {
	for _, pool := range pools {
		bytes += pool
	}
	return bytes
}
