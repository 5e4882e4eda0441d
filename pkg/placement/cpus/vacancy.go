package cpus

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// histogram counts cores: entry i is how many have exactly i free threads.
type histogram []int

// fit is the outcome of packing some number of CPUs onto as few cores as possible. Packing uses up the cores with
// the most free threads first. The last CPUs come from the core with the fewest free threads that still has enough.
type fit struct {
	// cores is the smallest number of cores that can supply the requested CPUs.
	cores int
	// stranded is the number of threads that stay free on the last core that the packing uses.
	stranded int
}

// fit works out how n CPUs pack onto the cores that h counts. It returns false if those cores have
// fewer than n free threads in all.
func (h histogram) fit(n int) (f fit, ok bool) {
	for size := len(h) - 1; size > 0; size-- {
		drained := min(h[size], (n-1)/size)
		f.cores += drained
		n -= drained * size
		if drained == h[size] {
			continue
		}
		last := n
		for last < size && h[last] == 0 {
			last++
		}
		return fit{cores: f.cores + 1, stranded: last - n}, true
	}
	return fit{}, false
}

func (h histogram) cpus() (n int) {
	for size, cores := range h {
		n += size * cores
	}
	return n
}

// largest returns the most free threads that any core has.
func (h histogram) largest() int {
	size := len(h) - 1
	for size > 0 && h[size] == 0 {
		size--
	}
	return size
}

func (h histogram) add(other histogram) {
	for size, cores := range other {
		h[size] += cores
	}
}

// hasLargerCores reports whether h ranks above the given histogram as a place to pack CPUs. With two threads per core,
// the histogram that has more cores with two free threads ranks higher. In a tie, the one that has more cores with one
// free thread does. With more threads per core, the comparison likewise starts at the most free threads.
func (h histogram) hasLargerCores(other histogram) bool {
	for size := len(h) - 1; size > 0; size-- {
		if h[size] != other[size] {
			return h[size] > other[size]
		}
	}
	return false
}

// vacancy counts the free CPUs of a device: by core, by L3 cache and in total.
type vacancy struct {
	// byCore holds each core's number of free threads.
	byCore []int
	// byCache has, for each L3 cache, the [histogram] of its cores.
	byCache []histogram
	// total is the [histogram] of all the device's cores.
	total histogram
	// distances ranks the L3 caches: a cache with a lower number is preferred. Normally the number is the cache's
	// [Request.Distance]. With [Request.LeaveRoom] it is the cache's count of free CPUs, negated, so that the emptiest
	// cache is preferred.
	distances []int64
	// unheld has the free CPUs and those in [Request.Vacant].
	unheld mask.Set
}

// vacancyOf counts the free CPUs, all of which must belong to the device.
func (l *Layout) vacancyOf(free mask.Set) vacancy {
	byCore := make([]int, len(l.cores))
	for cpu := range free.All() {
		byCore[l.coreOf[cpu]]++
	}
	return l.tally(byCore)
}

// tally returns the [vacancy] of the device, given each core's number of free threads.
func (l *Layout) tally(byCore []int) vacancy {
	width := max(l.threads, heaviest) + 1
	counts := make([]int, (len(l.caches)+1)*width)
	v := vacancy{byCore: byCore, total: counts[:width]}
	v.byCache, v.distances = make([]histogram, len(l.caches)), make([]int64, len(l.caches))
	for i, cache := range l.caches {
		h := histogram(counts[(i+1)*width : (i+2)*width])
		for _, threads := range v.byCore[cache.start:cache.end] {
			h[threads]++
		}
		v.byCache[i] = h
		v.total.add(h)
	}
	return v
}

// chooseCaches returns the indexes of the L3 caches to take n CPUs from. The device must have n free CPUs.
// chooseCaches picks as few caches as it can, provided that the CPUs fit on as few cores as they would if all caches
// were used.
//
// It adds one cache at a time, in the order of [histogram.hasLargerCores], and takes the nearer cache in a tie. As
// soon as one more cache would be enough, it lets [vacancy.bestLastCache] pick that last cache.
func (v vacancy) chooseCaches(n int) []int {
	best, _ := v.total.fit(n)
	var chosen []int
	taken := make([]bool, len(v.byCache))
	sum := make(histogram, len(v.total))
	for {
		if last, ok := v.bestLastCache(sum, taken, n, best.cores); ok {
			return append(chosen, last)
		}
		next := slices.Index(taken, false)
		for i, h := range v.byCache {
			other, nearer := v.byCache[next], v.distances[i] < v.distances[next]
			better := h.hasLargerCores(other) || nearer && !other.hasLargerCores(h)
			if !taken[i] && better {
				next = i
			}
		}
		chosen, taken[next] = append(chosen, next), true
		sum.add(v.byCache[next])
	}
}

// bestLastCache looks for one L3 cache to add to the caches chosen so far, so that n CPUs fit on at most the given
// number of cores. If several caches would do, it returns the index of the one with the lowest [cost]. It returns
// false if no single cache is enough.
//
// taken[i] says that cache i is already chosen, and the given [histogram] counts the cores of all chosen caches.
func (v vacancy) bestLastCache(sum histogram, taken []bool, n, cores int) (best int, found bool) {
	var lowest cost
	largest := v.total.largest()
	with := make(histogram, len(sum))
	for i, h := range v.byCache {
		if taken[i] {
			continue
		}
		for size := range with {
			with[size] = sum[size] + h[size]
		}
		f, ok := with.fit(n)
		if !ok || f.cores > cores {
			continue
		}
		c := cost{distance: v.distances[i], stranded: f.stranded, wholeCores: h[largest], cpus: h.cpus()}
		if !found || c.below(lowest) {
			best, lowest, found = i, c, true
		}
	}
	return best, found
}

// cost rates an L3 cache as the place for a claim's CPUs: how well it suits this claim, and how much
// room it leaves for later claims. Costs are compared field by field, in the order of the fields.
type cost struct {
	distance int64
	// stranded is the number of threads that would stay free on the claim's last core. Fewer is better.
	stranded int
	// wholeCores is the cache's number of wholly free cores. If the device has no such core left, it counts the cores
	// with the most free threads instead. Fewer is better, because that saves the emptier caches for large claims.
	wholeCores int
	// cpus is the cache's number of free CPUs. More is better. Of two caches with equal wholeCores, the one with more
	// free CPUs has more partly held cores, and so probably more small claims. That cache is unlikely to become wholly
	// free, so filling it takes the least away from later claims.
	cpus int
}

func (c cost) below(other cost) bool {
	return cmp.Or(cmp.Compare(c.distance, other.distance), c.stranded-other.stranded,
		c.wholeCores-other.wholeCores, other.cpus-c.cpus) < 0
}
