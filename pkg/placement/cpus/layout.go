// Package cpus picks the CPUs of a claim from the free CPUs of one device.
//
// It never refuses a request for which enough CPUs are free, because the scheduler has already
// allocated them. It chooses between the possible sets of CPUs by these preferences, in order:
//
//  1. the fewest cores;
//  2. the fewest L3 caches;
//  3. the nearest caches, or those with the most free CPUs, if the request asks for either;
//  4. the set that keeps the most free cores and caches whole for later claims.
//
// With [Request.Spread], the first preference is instead for the most cores, and wholly free cores
// are preferred over partly held ones.
//
// Caches are chosen from histograms, which count cores by their number of free threads, so a
// placement takes time in proportion to the device's size. If a single cache can meet the first
// preference, the request gets a single cache. Otherwise the caches are chosen greedily. That finds
// the fewest caches on machines with up to two threads per core, and may not on machines with more.
package cpus

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Layout says how the CPUs of one device are arranged in cores and L3 caches. It is read-only, and
// so safe for concurrent use.
type Layout struct {
	cpus mask.Set
	// cores are the device's cores, sorted so that the cores of one L3 cache are adjacent.
	cores []core
	// caches has a span for each L3 cache. The span says which elements of Layout.cores are that cache's cores.
	caches []span
	// coreOf maps a CPU's id to the index of its core.
	coreOf []int
	// threads is the number of CPUs in the device's largest core.
	threads int
	// empty is the [vacancy] of the device when all its CPUs are free. To find [Result.Shortfalls], each placement is
	// compared with what the same request would get from this vacancy.
	empty vacancy
}

// core is the part of a physical core that belongs to the device.
type core struct {
	cpus []int
	// siblings is the number of threads of the physical core, including those outside the device.
	siblings int
}

// span is a range of indexes that includes start and excludes end.
type span struct{ start, end int }

// NewLayout returns the [Layout] of a device that has the given CPUs. It ignores offline CPUs. All
// cores without an L3 cache are treated as if they shared one cache.
func NewLayout(m *machine.Machine, cpus mask.Set) *Layout {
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
