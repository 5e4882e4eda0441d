package placement

import (
	"fmt"
	"slices"
	"sort"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Request is what a claim wants from one device.
type Request struct {
	CPUs int
	// Spread asks for one thread of each core, where the default packs them.
	Spread bool
	// Distance says how far a CPU is from where the claim would like to be. It is
	// asked about one CPU of each cache, and may be nil.
	Distance func(cpu int) int64
	// LeaveRoom replaces Distance: the more free CPUs a cache has, the nearer it is.
	LeaveRoom bool
}

// Result is a placement.
type Result struct {
	CPUs mask.Set
	// Shortfalls has a short sentence for each way in which the placement is
	// worse than it would be on an empty device.
	Shortfalls []string
}

// Place picks req.CPUs of free, and ignores free CPUs outside the device. The
// same arguments give the same result. It fails only if the number is negative
// or too few CPUs are free.
func (l *Layout) Place(free mask.Set, req Request) (Result, error) {
	if req.CPUs < 0 {
		return Result{}, fmt.Errorf("cannot place %d CPUs: the number is negative", req.CPUs)
	}
	if req.CPUs == 0 {
		return Result{}, nil
	}
	free = free.Intersect(l.cpus)
	v := l.vacancyOf(free)
	if have := v.total.cpus(); have < req.CPUs {
		return Result{}, fmt.Errorf("cannot place %d CPUs: only %d of the device's %d are free", req.CPUs, have, l.cpus.Len())
	}
	for i, cache := range l.caches {
		if req.LeaveRoom {
			v.distances[i] = -int64(v.byCache[i].cpus())
		} else if req.Distance != nil {
			v.distances[i] = req.Distance(l.cores[cache.start].cpus[0])
		}
	}
	if req.Spread {
		return l.spread(&free, v, req.CPUs), nil
	}
	return l.pack(&free, v, req.CPUs), nil
}

// pack takes n of free, which v counts, from the fewest cores.
func (l *Layout) pack(free *mask.Set, v vacancy, n int) (result Result) {
	cores := l.chooseCores(v, v.chooseCaches(n), n)
	if ideal, _ := l.empty.total.fit(n); len(cores) > ideal.cores {
		result.Shortfalls = []string{fmt.Sprintf("uses %d cores where %d would do", len(cores), ideal.cores)}
	}
	result.Shortfalls = append(result.Shortfalls, l.shortfalls(v, cores, func() []int { return l.empty.chooseCaches(n) })...)
	for _, core := range cores {
		for _, cpu := range l.cores[core].cpus {
			if n > 0 && free.Has(cpu) {
				result.CPUs.Add(cpu)
				n--
			}
		}
	}
	return result
}

// chooseCores returns the cores that [histogram.fit] counts, from caches that
// have n free CPUs. All but the last give every free thread. Earlier caches are
// drained first, so that what stays free stays together.
func (l *Layout) chooseCores(v vacancy, caches []int, n int) []int {
	chosen := make([]int, 0, n)
	for size := len(v.total) - 1; size > 0; size-- {
		for _, cache := range caches {
			for core := l.caches[cache].start; core < l.caches[cache].end; core++ {
				switch {
				case v.byCore[core] != size:
				case n > size:
					chosen, n = append(chosen, core), n-size
				default:
					return append(chosen, l.tightestCore(v, caches, core, n))
				}
			}
		}
	}
	return chosen
}

// tightestCore returns the core with the fewest free threads that has n, and
// best unless another has fewer than it does.
func (l *Layout) tightestCore(v vacancy, caches []int, best, n int) int {
	for _, cache := range caches {
		for core := l.caches[cache].start; core < l.caches[cache].end; core++ {
			if threads := v.byCore[core]; threads >= n && threads < v.byCore[best] {
				best = core
			}
		}
	}
	return best
}

// shortfalls names the caches and holders that cores would not have met on an
// empty device, for which ideal returns the caches.
func (l *Layout) shortfalls(v vacancy, cores []int, ideal func() []int) []string {
	var out []string
	if caches := l.countCaches(cores); caches > 1 {
		if fewest := len(ideal()); caches > fewest {
			out = append(out, fmt.Sprintf("spans %d L3 caches where %d would do", caches, fewest))
		}
	}
	if slices.ContainsFunc(cores, func(core int) bool { return v.byCore[core] < len(l.cores[core].cpus) }) {
		out = append(out, "shares a core with another holder")
	}
	return out
}

func (l *Layout) countCaches(cores []int) int {
	used, n := make([]bool, len(l.caches)), 0
	for _, core := range cores {
		if cache := sort.Search(len(l.caches), func(i int) bool { return l.caches[i].end > core }); !used[cache] {
			used[cache] = true
			n++
		}
	}
	return n
}
