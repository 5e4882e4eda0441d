package offer

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// defaultEvictionThreshold is the kubelet's default hard eviction threshold for memory, in bytes. It
// stands in for the kubelet's reserved memory when that is unknown.
const defaultEvictionThreshold = 100 << 20

// Kubelet says how much CPU, memory and hugepages the kubelet keeps back, and how much it lets pods
// have. The zero value stands for an unknown kubelet, which is assumed to have default settings.
type Kubelet struct {
	// MilliCPU is the kubelet's reserved and allocatable CPU, in milli-CPUs, or nil if unknown.
	MilliCPU *Budget
	// ReservedCPUs is the kubelet's reservedSystemCPUs setting. The Node object does not show it,
	// so [KubeletOf] leaves it empty.
	ReservedCPUs mask.Set
	// Withheld has the CPUs that the kubelet's pods cannot use, because of the host's cgroups. The Node counts them as
	// allocatable all the same, so [KubeletOf] leaves it empty.
	Withheld Withholdings
	// Memory is the kubelet's reserved and allocatable memory, in bytes and without hugepages, or nil if
	// unknown.
	Memory *Budget
	// Hugepages has the Node's allocatable bytes of each page size. A nil map means that they are
	// unknown. In any other map, a missing size has no allocatable pages.
	Hugepages hugepage.Amounts
	// CountedHugepages has, by NUMA node id, the bytes of hugepages that the driver has already offered or given to
	// claims. The kubelet must have counted these pages in the Node's allocatable amount, because no earlier offer
	// exceeded that amount. If the machine now has more pages than are allocatable, the counted pages are the last to be
	// taken off the offer.
	CountedHugepages map[int]hugepage.Amounts
	// Resources has, by the name of a device plugin's resource, the NUMA nodes on which the plugin reports devices. The
	// Node object does not show them, so [KubeletOf] leaves it empty.
	Resources map[string]mask.Set
}

// Budget is how the kubelet splits the Node's CPU or memory between the system and pods.
type Budget struct {
	// Reserved is the Node's capacity less its allocatable amount, that is, the kubelet's reservations
	// and eviction threshold.
	Reserved int64 `json:"reserved"`
	// Allocatable is the Node's allocatable amount, which is the most that all devices together may
	// offer.
	Allocatable int64 `json:"allocatable"`
}

// KubeletOf derives a [Kubelet] from the capacity and allocatable amounts in the status of the given Node. The Node
// may be nil. MilliCPU and Memory stay nil if the status does not list their resource. Hugepages stays nil if the
// status does not list memory.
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
		k.Memory = newBudget(capacity.Memory().Value()-hugepagesOf(capacity).Total(), memory.Value())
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
