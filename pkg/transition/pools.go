package transition

import (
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

// Resize returns the sizes nearest to those wanted that take neither pages nor
// memory from a claim. It leaves out pools that cannot change. The usage must be
// settled.
func (s State) Resize(wanted []allocatable.Pool, machine *topology.Machine, usage Usage) []allocatable.Pool {
	loads, room := map[int]Load{}, map[int]int64{}
	for _, device := range s.devices(machine.CPUs) {
		if load := usage.Allocated[device.Name]; load.Memory > 0 || len(load.Hugepages) > 0 {
			loads[device.NUMANode], room[device.NUMANode] = load, device.Memory-load.Memory
		}
	}
	var pools []allocatable.Pool
	for _, pool := range wanted {
		have, size, load := Pages(pool, machine), int64(pool.Size), loads[pool.NUMANode]
		if pool.Pages < have {
			pool.Pages = min(max(pool.Pages, load.Hugepages[pool.Size]/size), have)
		} else if load.Memory > 0 {
			pool.Pages = min(pool.Pages, have+max(room[pool.NUMANode], 0)/size)
			room[pool.NUMANode] -= (pool.Pages - have) * size
		}
		pools = append(pools, pool)
	}
	return Unmet(pools, machine)
}
