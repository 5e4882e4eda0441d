package cpus

import (
	"fmt"
	"slices"
	"sort"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Request is what a claim wants from one device.
type Request struct {
	// CPUs is the number of CPUs to pick.
	CPUs int
	// Spread asks for the CPUs to be on as many cores as possible, instead of as few.
	Spread bool
	// Distance, if not nil, says how far a CPU is from where the claim would like to be, such as next to its pod's
	// peers. It is called for one CPU of each L3 cache. If two caches both fit the claim, the nearer one is chosen.
	Distance func(cpu int) int64
	// LeaveRoom prefers the L3 caches with the most free CPUs, so that later claims fit beside this
	// one. Distance is then ignored.
	LeaveRoom bool
	// Vacant are CPUs that may not be picked, although no claim holds them. They affect only [Result.Shortfalls].
	Vacant mask.Set
}

// Result is the CPUs that [Layout.Place] picked.
type Result struct {
	CPUs mask.Set
	// Shortfalls has a short sentence for each way in which the CPUs are worse than if the whole
	// device had been free, such as "spans 2 L3 caches where 1 would do".
	Shortfalls []string
}

// Place picks req.CPUs of the free CPUs, and ignores free CPUs outside the device. The same
// arguments always give the same result. It fails only if req.CPUs is negative, or too few CPUs are
// free.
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
		return Result{}, fmt.Errorf("cannot place %d CPUs: only %d of the device's %d are free",
			req.CPUs, have, l.cpus.Len())
	}
	v.unheld = free.Union(req.Vacant)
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

// pack picks n of the free CPUs from as few cores as possible. v must be l.vacancyOf(*free).
func (l *Layout) pack(free *mask.Set, v vacancy, n int) (result Result) {
	cores := l.chooseCores(v, v.chooseCaches(n), n)
	if ideal, _ := l.empty.total.fit(n); len(cores) > ideal.cores {
		result.Shortfalls = []string{fmt.Sprintf("uses %d cores where %d would do", len(cores), ideal.cores)}
	}
	idealCaches := func() []int { return l.empty.chooseCaches(n) }
	result.Shortfalls = append(result.Shortfalls, l.shortfalls(v, cores, idealCaches)...)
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

// chooseCores returns the indexes of the fewest cores that together have n free CPUs. It looks only in the given L3
// caches, which must have n free CPUs between them. The caller must take every free thread of each returned core
// except the last, and take the rest of the n CPUs from the last core.
//
// Cores with more free threads are chosen first. Among cores with equally many, chooseCores uses up one cache before
// the next, in the given order. That keeps the remaining free CPUs together.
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

// tightestCore returns the index of the core with the fewest free threads, among the cores that have at least n. It
// looks only in the given L3 caches. The search starts from the core with index "best", which must have at least n
// free threads. That core is returned unless another fits more tightly.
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

// shortfalls returns a sentence for each way in which the chosen cores are worse than if the whole device had been
// free. It checks two ways: the cores span more L3 caches, or another claim holds part of one of the cores.
//
// The given function must return the caches that the request would get if the whole device were free. shortfalls
// calls it only when needed, because that is costly.
func (l *Layout) shortfalls(v vacancy, cores []int, ideal func() []int) []string {
	var out []string
	if caches := l.countCaches(cores); caches > 1 {
		if fewest := len(ideal()); caches > fewest {
			out = append(out, fmt.Sprintf("spans %d L3 caches where %d would do", caches, fewest))
		}
	}
	isHeld := func(cpu int) bool { return !v.unheld.Has(cpu) }
	if slices.ContainsFunc(cores, func(core int) bool { return slices.ContainsFunc(l.cores[core].cpus, isHeld) }) {
		out = append(out, "shares a core with another claim")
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
