package transition

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Unmet returns the wanted hugepage pools that have another size on the machine.
func Unmet(wanted []allocatable.Pool, machine *topology.Machine) []allocatable.Pool {
	return slices.DeleteFunc(slices.Clone(wanted), func(pool allocatable.Pool) bool { return pool.Pages == Pages(pool, machine) })
}

// Pages returns the size that a pool has on the machine.
func Pages(pool allocatable.Pool, machine *topology.Machine) int64 {
	node, _ := machine.NUMANode(pool.NUMANode)
	return node.Hugepages[pool.Size] / int64(pool.Size)
}

// Earmark returns the offer of a machine without the memory and pages that it
// will not have once its pools are resized. That is published first, so that no
// claim is granted them while they go.
func Earmark(now, resized *allocatable.Offer) *allocatable.Offer {
	offer := *now
	offer.Devices = slices.Clone(now.Devices)
	for i := range offer.Devices {
		device := &offer.Devices[i]
		later, _ := resized.Device(device.Name)
		device.Memory, device.Hugepages = min(device.Memory, later.Memory), maps.Clone(device.Hugepages)
		for size, bytes := range device.Hugepages {
			if device.Hugepages[size] = min(bytes, later.Hugepages[size]); device.Hugepages[size] == 0 {
				delete(device.Hugepages, size)
			}
		}
	}
	return &offer
}

// Resize returns the sizes nearest to those wanted that take neither pages nor
// memory from a claim, or from a reservation beside one. It leaves out pools that
// cannot change. The offer is of the machine as it is, with nothing earmarked,
// and the usage must be settled.
func Resize(wanted []allocatable.Pool, machine *topology.Machine, offer *allocatable.Offer, usage Usage) []allocatable.Pool {
	var pools []allocatable.Pool
	grown := map[int]int64{}
	for _, pool := range wanted {
		name := allocatable.MemoryDeviceName(pool.NUMANode)
		device, _ := offer.Device(name)
		have, size, load := Pages(pool, machine), int64(pool.Size), usage.Allocated[name]
		switch {
		case pool.Pages < have && load.Hugepages[pool.Size] > 0:
			unclaimed := max(device.Hugepages[pool.Size]-load.Hugepages[pool.Size], 0)
			pool.Pages = max(pool.Pages, have-unclaimed/size)
		case pool.Pages > have && load.Memory > 0:
			unclaimed := max(device.Memory-load.Memory-grown[pool.NUMANode], 0)
			pool.Pages = min(pool.Pages, have+unclaimed/size)
			grown[pool.NUMANode] += (pool.Pages - have) * size
		}
		pools = append(pools, pool)
	}
	return Unmet(pools, machine)
}
