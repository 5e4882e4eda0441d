package placement

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
)

// histogram counts cores: entry i is how many have exactly i free threads.
type histogram []int

// fit is the outcome of taking CPUs from the cores with the most free threads,
// and the last of them from the smallest core that has enough.
type fit struct {
	// cores is how many are used. No other choice uses fewer.
	cores int
	// stranded is the threads that stay free on the last core.
	stranded int
}

// fit returns false if the cores have fewer than n free threads.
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

// roomier reports whether h has more of the largest cores than other, or as
// many and more of the next size, and so on.
func (h histogram) roomier(other histogram) bool {
	for size := len(h) - 1; size > 0; size-- {
		if h[size] != other[size] {
			return h[size] > other[size]
		}
	}
	return false
}

// vacancy is the free CPUs of a device, counted.
type vacancy struct {
	// byCore holds each core's number of free threads.
	byCore  []int
	byCache []histogram
	total   histogram
	// distances ranks the caches as the [Request] asks. The lowest is preferred.
	distances []int64
}

// vacancyOf counts free, which must be within the device.
func (l *Layout) vacancyOf(free mask.Set) vacancy {
	byCore := make([]int, len(l.cores))
	for cpu := range free.All() {
		byCore[l.coreOf[cpu]]++
	}
	return l.tally(byCore)
}

// tally sums up the free threads of each core.
func (l *Layout) tally(byCore []int) vacancy {
	width := max(l.threads, heaviest) + 1
	counts := make([]int, (len(l.caches)+1)*width)
	v := vacancy{byCore: byCore, byCache: make([]histogram, len(l.caches)), total: counts[:width], distances: make([]int64, len(l.caches))}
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

// chooseCaches returns the caches that hold n CPUs on as few cores as the whole
// device, which must have that many. It takes the roomiest ones, of equals the
// nearest, until one more is enough, and then the one that fits best.
func (v vacancy) chooseCaches(n int) []int {
	best, _ := v.total.fit(n)
	var chosen []int
	taken := make([]bool, len(v.byCache))
	pool := make(histogram, len(v.total))
	for {
		if last, ok := v.bestLastCache(pool, taken, n, best.cores); ok {
			return append(chosen, last)
		}
		next := slices.Index(taken, false)
		for i, h := range v.byCache {
			if other := v.byCache[next]; !taken[i] && (h.roomier(other) || v.distances[i] < v.distances[next] && !other.roomier(h)) {
				next = i
			}
		}
		chosen, taken[next] = append(chosen, next), true
		pool.add(v.byCache[next])
	}
}

// bestLastCache returns, of the caches with which pool is enough, the one with
// the lowest [cost].
func (v vacancy) bestLastCache(pool histogram, taken []bool, n, cores int) (best int, found bool) {
	var lowest cost
	largest := v.total.largest()
	with := make(histogram, len(pool))
	for i, h := range v.byCache {
		if taken[i] {
			continue
		}
		for size := range with {
			with[size] = pool[size] + h[size]
		}
		f, ok := with.fit(n)
		if !ok || f.cores > cores {
			continue
		}
		if c := (cost{distance: v.distances[i], stranded: f.stranded, wholeCores: h[largest], cpus: h.cpus()}); !found || c.below(lowest) {
			best, lowest, found = i, c, true
		}
	}
	return best, found
}

// cost is what the use of a cache means for this claim and later ones. Earlier
// fields weigh more.
type cost struct {
	distance int64
	// stranded is the threads left on a broken core. Fewer keep cores whole.
	stranded int
	// wholeCores is the cache's free cores. The fewest keep other caches whole.
	wholeCores int
	// cpus is the cache's free CPUs, of which more are better: beyond its whole
	// cores they lie beside small claims, and the more claims a cache has, the
	// less likely it is to fall empty.
	cpus int
}

func (c cost) below(other cost) bool {
	return cmp.Or(cmp.Compare(c.distance, other.distance), c.stranded-other.stranded, c.wholeCores-other.wholeCores, other.cpus-c.cpus) < 0
}
