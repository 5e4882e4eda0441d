// Package placement picks the CPUs of a claim from the free CPUs of a device.
//
// It never refuses a claim for which enough CPUs are free, because the scheduler
// has already said yes. Among the possible sets it prefers, in this order:
//
//  1. the fewest cores;
//  2. the fewest L3 caches;
//  3. the nearest caches or the roomiest, if the request asks for either;
//  4. what keeps free cores and caches whole for later claims.
//
// A request to spread replaces the first rule: it takes the most cores, and of
// those as many wholly free ones as there are.
//
// The choice of caches works on histograms, which count cores by their number of
// free threads, so a placement takes time in proportion to the device's size.
// One cache is found whenever one is enough. Beyond that the number of caches is
// the least possible with up to two threads per core, and a greedy
// approximation with more.
package placement

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Layout is the shape of one device. It is read-only, and so safe for
// concurrent use.
type Layout struct {
	cpus mask.Set
	// cores has the cores of one cache adjacent.
	cores []core
	// caches holds each cache's range of cores.
	caches []span
	// coreOf holds an index into cores for each of cpus.
	coreOf []int
	// threads is the size of the largest core.
	threads int
	// empty is the device with nothing held, by which placements are judged.
	empty vacancy
}

// core is a device's part of a core.
type core struct {
	cpus []int
	// siblings counts all the core's threads, those outside the device too.
	siblings int
}

// span is the indexes from start up to, but without, end.
type span struct{ start, end int }

// NewLayout returns the layout of the device that has the given CPUs. It ignores
// those that are not online. Cores that have no L3 cache count as sharing one.
func NewLayout(m *topology.Machine, cpus mask.Set) *Layout {
	l := &Layout{}
	byCache := make([][]core, len(m.L3Caches)+1)
	for _, siblings := range m.Cores {
		own := siblings.Intersect(cpus)
		if own.IsZero() {
			continue
		}
		l.cpus = l.cpus.Union(own)
		threads := slices.Collect(own.All())
		cache := 1 + slices.IndexFunc(m.L3Caches, func(c mask.Set) bool { return c.Has(threads[0]) })
		byCache[cache] = append(byCache[cache], core{cpus: threads, siblings: siblings.Len()})
	}
	for _, cores := range byCache {
		if len(cores) > 0 {
			l.caches = append(l.caches, span{len(l.cores), len(l.cores) + len(cores)})
			l.cores = append(l.cores, cores...)
		}
	}
	l.coreOf = make([]int, mask.Limit)
	for i, c := range l.cores {
		l.threads = max(l.threads, len(c.cpus))
		for _, cpu := range c.cpus {
			l.coreOf[cpu] = i
		}
	}
	l.empty = l.vacancyOf(l.cpus)
	return l
}
