package allocatable

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/cpumap"
)

// mapCPUs describes the caches and cores of each NUMA node that has CPUs.
func (d *division) mapCPUs() error {
	m := d.machine
	d.offer.CPUMaps = map[int]string{}
	for _, node := range m.NUMANodes {
		var caches []cpumap.Cache
		left := node.CPUs
		// The last round takes the CPUs that have no cache.
		for _, cpus := range append(slices.Clip(m.L3Caches), node.CPUs) {
			if cpus = cpus.Intersect(left); cpus.IsZero() {
				continue
			}
			var cache cpumap.Cache
			for i := range m.Cores {
				if m.Cores[i].Overlaps(cpus) {
					cache = append(cache, slices.Collect(m.Cores[i].Intersect(cpus).All()))
				}
			}
			caches, left = append(caches, cache), left.Minus(cpus)
		}
		if len(caches) > 0 {
			d.offer.CPUMaps[node.ID] = cpumap.Format(caches)
		}
	}
	return nil
}
