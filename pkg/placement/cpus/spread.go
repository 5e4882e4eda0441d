package cpus

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// spread picks n of the free CPUs from as many cores as possible, and removes them from the set *free. v must be
// l.vacancyOf(*free).
func (l *Layout) spread(free *mask.Set, v vacancy, n int) (result Result) {
	weighed, weight := l.weigh(v, n)
	cores := l.chooseCores(weighed, weighed.chooseCaches(weight), weight)
	if len(cores) < n {
		result.Shortfalls = []string{fmt.Sprintf("doubles up %d threads on %d cores", n, len(cores))}
	}
	result.Shortfalls = append(result.Shortfalls, l.shortfalls(v, cores, func() []int {
		empty, weight := l.weigh(l.empty, n)
		return empty.chooseCaches(weight)
	})...)
	for n > 0 {
		for _, core := range cores {
			if cpu, ok := l.cores[core].firstIn(free); ok && n > 0 {
				free.Remove(cpu)
				result.CPUs.Add(cpu)
				n--
			}
		}
	}
	return result
}

// weigh turns the problem of spreading n CPUs into a problem of packing, so that [Layout.spread] can reuse the search
// of [Layout.pack].
//
// It returns a made-up [vacancy] in which every wholly free core has two free threads, and every partly free core has
// one. It also returns how many of those made-up threads to pack. That number is chosen so that packing uses n cores,
// and takes the wholly free cores first. If fewer than n cores have a free thread, packing uses all of them.
func (l *Layout) weigh(v vacancy, n int) (weighed vacancy, weight int) {
	weights := make([]int, len(l.cores))
	for i, threads := range v.byCore {
		weights[i] = min(threads, 1)
		if threads == l.cores[i].siblings {
			weights[i] = heaviest
		}
	}
	weighed = l.tally(weights)
	weighed.distances = v.distances
	whole := min(n, weighed.total[heaviest])
	return weighed, whole*heaviest + min(n-whole, weighed.total[1])
}

// heaviest is the number of free threads that a wholly free core has in the made-up [vacancy] of [Layout.weigh].
const heaviest = 2

func (c core) firstIn(set *mask.Set) (cpu int, ok bool) {
	for _, cpu := range c.cpus {
		if set.Has(cpu) {
			return cpu, true
		}
	}
	return 0, false
}
