package topology

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
)

func (r *reader) readL3Caches() error {
	caches, _, err := r.group(func(cpu dir) (mask.Set, error) {
		cache, err := l3Of(cpu)
		if err != nil {
			return mask.Set{}, err
		}
		return cache.cpus("shared_cpu_list", "shared_cpu_map")
	})
	r.machine.L3Caches = sortByFirst(caches)
	return err
}

// l3Of goes by level, since index3 is not the L3 cache on every processor.
func l3Of(cpu dir) (dir, error) {
	indexes, err := cpu.sub("cache").numbered("index", "")
	if err != nil {
		return "", err
	}
	for _, index := range slices.Backward(indexes) {
		cache := cpu.sub("cache/index%d", index)
		level, err := cache.number("level")
		if optional(err) != nil {
			return "", err
		}
		if level == 3 {
			return cache, nil
		}
	}
	return "", fs.ErrNotExist
}

// l3CacheIDs returns the kernel's ids, unless one is unreadable or repeats.
func (r *reader) l3CacheIDs() []int {
	var ids []int
	for _, cpus := range r.machine.L3Caches {
		id := -1
		cache, err := l3Of(r.cpuDir.sub("cpu%d", cpus.First()))
		if err == nil {
			id, err = cache.number("id")
		}
		if err != nil || id < 0 || slices.Contains(ids, id) {
			return numberCaches(&r.machine)
		}
		ids = append(ids, id)
	}
	return ids
}

// numberCaches counts the L3 caches by socket, NUMA node and lowest CPU.
//
// The kernel forgets the caches of offline CPUs. So that the others keep their
// numbers, one is skipped wherever offline CPUs leave a gap as wide as a cache.
func numberCaches(m *Machine) []int {
	type position struct{ index, socket, node, first int }
	var order []position
	width, size := 1, 1
	for i, cache := range m.L3Caches {
		node := slices.IndexFunc(m.NUMANodes, func(n NUMANode) bool { return n.CPUs.Has(cache.First()) })
		order = append(order, position{i, m.SocketOf(cache), node, cache.First()})
		width, size = max(width, runLength(cache, cache.First(), 1)), max(size, cache.Len())
	}
	slices.SortFunc(order, func(a, b position) int { return cmp.Or(a.socket-b.socket, a.node-b.node, a.first-b.first) })

	ids, skipped := make([]int, len(order)), 0
	for rank, p := range order {
		skipped = min(skipped+runLength(m.Offline, p.first-1, -1)/width, m.Offline.Len()/size)
		ids[p.index] = rank + skipped
	}
	return ids
}

// runLength counts the consecutive members of a set, from one id up or down.
func runLength(set mask.Set, from, direction int) (n int) {
	for set.Has(from + n*direction) {
		n++
	}
	return n
}
