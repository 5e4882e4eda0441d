package transition

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Unmet returns the wanted hugepage pools that do not yet have their wanted number of pages on the machine.
func Unmet(wanted []offer.HugepagePool, m *machine.Machine) []offer.HugepagePool {
	return slices.DeleteFunc(slices.Clone(wanted), func(p offer.HugepagePool) bool { return p.Pages == Pages(p, m) })
}

// Pages returns the number of pages that a hugepage pool has on the machine now.
func Pages(pool offer.HugepagePool, m *machine.Machine) int64 {
	node, _ := m.NUMANode(pool.NUMANode)
	return node.Hugepages[pool.Size] / int64(pool.Size)
}

// DuringResize returns the offer to publish while hugepage pools wait to be resized. Its arguments are the offers
// before and after the resize. The result is a copy of the first offer, in which each amount of memory or hugepages is
// the smaller of the two offers' amounts. This keeps the scheduler from allocating memory or pages that the resize will
// take away.
func DuringResize(now, resized *offer.Offer) *offer.Offer {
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

// Resize returns the sizes that hugepage pools can safely be given now, as near to the wanted sizes as claims allow. If
// claims use a hugepage pool, that pool shrinks only by pages that are offered and unclaimed. If claims use a NUMA
// node's memory, the hugepage pools there grow only into memory that is offered and unclaimed. Hugepage pools that
// cannot change are left out.
//
// The given offer must be the full offer of the machine as it is now, and not the reduced offer that [DuringResize]
// returns. [Usage.Settled] must be true.
func Resize(wanted []offer.HugepagePool, m *machine.Machine, offered *offer.Offer, usage Usage) []offer.HugepagePool {
	var pools []offer.HugepagePool
	grown := map[int]int64{}
	for _, pool := range wanted {
		name := offer.MemoryDeviceName(pool.NUMANode)
		device, _ := offered.Device(name)
		have, size, load := Pages(pool, m), int64(pool.Size), usage.Allocated[name]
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
	return Unmet(pools, m)
}
