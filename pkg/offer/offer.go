// Package allocatable decides what a machine offers to claims: its hardware,
// less what the configuration and the kubelet keep back.
package allocatable

import (
	"math"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// MemoryUnit is the granule, in bytes, in which memory is offered and claimed.
const MemoryUnit = 1 << 20

// Offer is how a machine is divided between claims and everything else.
type Offer struct {
	// Devices are in the order of their NUMA nodes, and then of the tiers. No CPU
	// is in two.
	Devices []Device `json:"devices"`
	// Reserved are the CPUs that are kept for the system.
	Reserved mask.Set `json:"reserved"`
	// Ordinary are the CPUs that ordinary pods may use while nothing is held.
	// None is isolated, and one at least is in no device. Under strict reservation
	// none is reserved, unless that would leave none. The floors of pools are among
	// them, and closed to those pods only for as long as a device has them.
	Ordinary mask.Set `json:"ordinary"`
	// AlwaysMems are the NUMA nodes with memory but no CPUs, such as a GPU's,
	// that are not offered as far memory. Every container must still reach them.
	AlwaysMems mask.Set `json:"alwaysMems,omitzero"`
	// NodeAllocatableMapping has the scheduler charge what claims consume to the
	// Node's allocatable resources too.
	NodeAllocatableMapping bool `json:"nodeAllocatableMapping,omitempty"`
	// Reclaimed, ProtectMemory and NodeAgents are those of the configuration.
	Reclaimed     bool                 `json:"reclaimed,omitempty"`
	ProtectMemory bool                 `json:"protectMemory,omitempty"`
	NodeAgents    []v1alpha1.NodeAgent `json:"nodeAgents,omitempty"`
	// CPUMaps has each NUMA node's caches and cores, as package cpumap writes them.
	// They only inform.
	CPUMaps map[int]string `json:"cpuMaps,omitempty"`
	// Warnings say where the offer departs from the configuration or the
	// hardware. They do not repeat the machine's.
	Warnings []string `json:"warnings,omitempty"`
}

// Device is what one published device can hand out, which is never nothing.
type Device struct {
	Name     string        `json:"name"`
	Tier     v1alpha1.Tier `json:"tier"`
	NUMANode int           `json:"numaNode"`
	// HomeNode is the nearest NUMA node that has both CPUs and memory.
	HomeNode int `json:"homeNode"`
	// Socket is the lowest, should the NUMA node span several.
	Socket         int      `json:"socket"`
	ThreadsPerCore int      `json:"threadsPerCore"`
	CPUs           mask.Set `json:"cpus"`
	// WholeCores means that CPUs holds only cores of ThreadsPerCore threads, all
	// of them complete, and that they are handed out whole.
	WholeCores bool `json:"wholeCores,omitempty"`
	// L3Cache is the id of the cache of a device of [v1alpha1.TierL3].
	L3Cache int `json:"l3Cache,omitempty"`
	// Role is that of the NUMA node.
	Role string `json:"role,omitempty"`
	// NICs are those next to the NUMA node, as identifiers. They only inform, so a
	// change of them is no change to the device's claims.
	NICs []string `json:"nics,omitempty"`
	// Pool, MaxCPUs and Overcommit belong to a device of [v1alpha1.TierShared], whose
	// CPUs are its floor.
	Pool       string  `json:"pool,omitempty"`
	MaxCPUs    int     `json:"maxCPUs,omitempty"`
	Overcommit float64 `json:"overcommit,omitempty"`
	// Headroom is the milli-CPUs of a device of [v1alpha1.TierReclaimed], which has
	// no CPUs of its own.
	Headroom int64 `json:"headroom,omitempty"`
	// Memory is in bytes, a multiple of [MemoryUnit], and excludes hugepages.
	Memory int64 `json:"memory"`
	// Hugepages holds whole pages, and no empty pool.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
}

// Step returns the number of CPUs to a multiple of which requests round up.
func (d Device) Step() int {
	if d.WholeCores {
		return max(d.ThreadsPerCore, 1)
	}
	return 1
}

// MilliCPU returns how much claims may take of the device's CPUs.
func (d Device) MilliCPU() int64 {
	return d.Headroom + int64(d.CPUs.Len())*int64(math.Round(1000*max(d.Overcommit, 1)))
}

// IsEmpty reports whether the device has nothing to hand out.
func (d Device) IsEmpty() bool { return d.MilliCPU() == 0 && d.Memory == 0 && len(d.Hugepages) == 0 }

// Device returns the device with the given name.
func (o *Offer) Device(name string) (Device, bool) {
	for i := range o.Devices {
		if o.Devices[i].Name == name {
			return o.Devices[i], true
		}
	}
	return Device{}, false
}
