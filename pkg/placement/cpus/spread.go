package placement

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/mask"
)

// spread takes n of free, which v counts, from the most cores. It removes what
// it takes from free.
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

// weigh restates spreading n threads as packing, so that one search serves both.
// A wholly free core counts as two threads, and any other with a free thread as
// one. To pack the returned weight is then to choose the n best cores,
// or all if there are fewer.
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

// heaviest is the weight of a wholly free core.
const heaviest = 2

func (c core) firstIn(set *mask.Set) (cpu int, ok bool) {
	for _, cpu := range c.cpus {
		if set.Has(cpu) {
			return cpu, true
		}
	}
	return 0, false
}
