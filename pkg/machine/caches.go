package machine

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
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

// l3Of returns the sysfs directory of a CPU's L3 cache, or [fs.ErrNotExist] if the CPU has none. It
// checks the level of each cache, because cache/index3 is not the L3 cache on every processor.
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

// l3CacheIDs returns the kernel's id of each L3 cache. If any id is unreadable or repeats, it returns
// ids that [numberCaches] makes up instead.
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

// numberCaches makes up an id for each L3 cache, by counting the caches in the order of their
// socket, NUMA node and lowest CPU.
//
// A cache disappears from sysfs when all its CPUs are offline. So that the other caches keep their
// ids, an id is skipped wherever offline CPUs leave a gap as wide as a cache.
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

// runLength counts the consecutive ids in the set, beginning with the given id and going up (direction 1) or down
// (direction -1).
func runLength(set mask.Set, from, direction int) (n int) {
	for set.Has(from + n*direction) {
		n++
	}
	return n
}
