package offer

import (
	"math"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// MemoryUnit is the step, in bytes, in which memory is offered and claimed.
const MemoryUnit = 1 << 20

// Offer is the devices that a node makes available to claims, and the CPUs that it keeps for the
// system and for ordinary pods.
type Offer struct {
	// Devices are sorted by NUMA node, except in a result of [Offer.Ordered]. No CPU is in two devices, and no device is
	// empty.
	Devices []Device `json:"devices"`
	// Reserved are the CPUs that are kept for the system, and that are not Withheld.
	Reserved mask.Set `json:"reserved"`
	// Withheld are the online CPUs that the host keeps from all pods. They are in no device, and not in Ordinary unless
	// the host withholds every CPU.
	Withheld mask.Set `json:"withheld,omitzero"`
	// Ordinary are the CPUs that ordinary pods may use while no claim holds a CPU. The set has no isolated CPUs, unless
	// the host withholds all others. At least one of its CPUs belongs to no device, so no claim can take that CPU. With
	// strictReservation the set leaves out the reserved CPUs, unless that would make it empty. The set includes the floors
	// of CPU pools, although ordinary pods are kept off a floor for as long as its pool exists.
	Ordinary mask.Set `json:"ordinary"`
	// AlwaysMems are the NUMA nodes that have memory but no CPUs, such as a GPU's, and are not
	// offered as far memory. Every container is allowed to use them.
	AlwaysMems mask.Set `json:"alwaysMems,omitzero"`
	// NodeAllocatableMapping makes the scheduler also charge what claims consume to the Node's
	// allocatable resources.
	NodeAllocatableMapping bool `json:"nodeAllocatableMapping,omitempty"`
	// Reclaimed says that the NodeConfig turns on reclaimed time.
	Reclaimed bool `json:"reclaimed,omitempty"`
	// ProtectMemory says that the NodeConfig lets the daemon close a NUMA node, that is, keep ordinary pods from using
	// that NUMA node's memory.
	ProtectMemory bool `json:"protectMemory,omitempty"`
	// NodeAgents is the NodeConfig's nodeAgents, which selects the pods that run only on the reserved CPUs.
	NodeAgents []v1alpha1.NodeAgent `json:"nodeAgents,omitempty"`
	// Spread says that the NodeConfig's numaPreference is Spread; see [Offer.Ordered].
	Spread bool `json:"spread,omitempty"`
	// RefuseUnaccounted says that the NodeConfig's unaccountedClaims is Refuse.
	RefuseUnaccounted bool `json:"refuseUnaccounted,omitempty"`
	// CPUMaps has, by NUMA node id, a text that shows how the CPUs are grouped into L3 caches and cores; package cpumap
	// defines the notation. The texts are published for information, and placement does not use them.
	CPUMaps map[int]string `json:"cpuMaps,omitempty"`
	// Warnings say where the offer departs from the NodeConfig or the hardware, such as a pool that got
	// too few CPUs. They do not include [machine.Machine.Warnings].
	Warnings []string `json:"warnings,omitempty"`
}

// Device is one device of a ResourceSlice, with the amounts that it can hand out.
type Device struct {
	Name     string        `json:"name"`
	Tier     v1alpha1.Tier `json:"tier"`
	NUMANode int           `json:"numaNode"`
	// HomeNode is the nearest NUMA node that has both CPUs and memory.
	HomeNode int `json:"homeNode"`
	// Socket is the id of the device's socket, or the lowest id if the device spans several.
	Socket int `json:"socket"`
	// ThreadsPerCore is the number of hardware threads in a complete core of the device.
	ThreadsPerCore int `json:"threadsPerCore"`
	// CPUs holds the device's exclusive CPUs or, in the shared tier, the pool's floor.
	CPUs mask.Set `json:"cpus"`
	// WholeCores means that the device hands out only whole cores. CPUs then holds only complete
	// cores of ThreadsPerCore threads.
	WholeCores bool `json:"wholeCores,omitempty"`
	// L3Cache is the id of the L3 cache that the device's CPUs share. It is set only in the l3 tier.
	L3Cache int `json:"l3Cache,omitempty"`
	// Role is the role that the NodeConfig gives the device's NUMA node, if any.
	Role string `json:"role,omitempty"`
	// NICs are the names of the NICs that are attached to the device's NUMA node, with "_" for each
	// character that an attribute name cannot have. A change of NICs does not affect the claims that are
	// already on the device.
	NICs []string `json:"nics,omitempty"`
	// Resources are the device plugins' resources that the device's NUMA node has.
	Resources []PluginResource `json:"resources,omitempty"`
	// Pool is the name of the device's CPU pool. It is set only in the shared tier.
	Pool string `json:"pool,omitempty"`
	// MaxCPUs is the maximum number of CPUs that the pool may grow to. It is set only in the shared tier.
	MaxCPUs int `json:"maxCPUs,omitempty"`
	// Overcommit is how many CPUs may be claimed for each CPU of the pool's floor. It is set only in the shared tier.
	Overcommit float64 `json:"overcommit,omitempty"`
	// Headroom is the idle time on offer, in milli-CPUs. It is set only in the reclaimed tier,
	// whose devices have no CPUs of their own.
	Headroom int64 `json:"headroom,omitempty"`
	// Memory is in bytes, a multiple of [MemoryUnit], and excludes hugepages.
	Memory int64 `json:"memory"`
	// Hugepages has the bytes on offer for each page size, in whole pages. No entry is zero.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
}

// Step returns the unit in which the device hands out exclusive CPUs: ThreadsPerCore if WholeCores is set, and
// otherwise 1. The scheduler rounds a request up to a multiple of this unit.
func (d Device) Step() int {
	if d.WholeCores {
		return max(d.ThreadsPerCore, 1)
	}
	return 1
}

// Rounded returns the given CPUs, together with their siblings if the device hands out only whole cores.
func (d Device) Rounded(cpus mask.Set, m *machine.Machine) mask.Set {
	if d.WholeCores && !cpus.IsZero() {
		for _, core := range m.Cores {
			if core.Overlaps(cpus) {
				cpus = cpus.Union(core)
			}
		}
	}
	return cpus
}

// MilliCPU returns the device's CPU capacity in milli-CPUs. That is the headroom of a reclaimed
// device, the floor times Overcommit for a pool, and otherwise 1000 for each CPU.
func (d Device) MilliCPU() int64 {
	return d.Headroom + int64(d.CPUs.Len())*int64(math.Round(1000*max(d.Overcommit, 1)))
}

// IsEmpty reports whether the device has nothing to hand out.
func (d Device) IsEmpty() bool { return d.MilliCPU() == 0 && d.Memory == 0 && len(d.Hugepages) == 0 }

// Device returns the device with the given name, or the zero Device and false.
func (o *Offer) Device(name string) (Device, bool) {
	for i := range o.Devices {
		if o.Devices[i].Name == name {
			return o.Devices[i], true
		}
	}
	return Device{}, false
}

// PoolableCPUs returns the CPUs of a NUMA node's devices in the dedicated and l3 tiers. CPU pools
// take their floors from these CPUs, and borrow from them when they grow.
func (o *Offer) PoolableCPUs(numaNode int) (cpus mask.Set) {
	for i := range o.Devices {
		d := &o.Devices[i]
		if d.NUMANode == numaNode && (d.Tier == v1alpha1.TierDedicated || d.Tier == v1alpha1.TierL3) {
			cpus = cpus.Union(d.CPUs)
		}
	}
	return cpus
}

// CPUsOf returns the CPUs of the devices. If any tiers are given, only devices of those tiers count.
func CPUsOf(devices []Device, tiers ...v1alpha1.Tier) (cpus mask.Set) {
	for i := range devices {
		if len(tiers) == 0 || slices.Contains(tiers, devices[i].Tier) {
			cpus = cpus.Union(devices[i].CPUs)
		}
	}
	return cpus
}
