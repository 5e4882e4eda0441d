package qos

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/mask"
)

// lend returns the CPUs that bring each pool nearest to its size. A pool keeps what
// it had borrowed as far as it can.
func lend(stock *assign.Stock, held mask.Set, before map[string]mask.Set, sizes map[string]int) map[string]mask.Set {
	byNUMANode := map[int][]allocatable.Device{}
	taken := held
	for _, pool := range stock.Pools() {
		byNUMANode[pool.NUMANode] = append(byNUMANode[pool.NUMANode], pool)
		taken = taken.Union(pool.CPUs)
	}
	borrowed := map[string]mask.Set{}
	for numaNode, pools := range byNUMANode {
		free := stock.Lendable(numaNode).Minus(taken)
		wants := make([]int, len(pools))
		for i := range pools {
			wants[i] = min(sizes[pools[i].Name], pools[i].MaxCPUs) - pools[i].CPUs.Minus(held).Len()
		}
		shares := divide(free.Len(), wants)

		kept := make([]mask.Set, len(pools))
		for i := range pools {
			kept[i] = pick(stock.Machine.Cores, before[pools[i].Name].Intersect(free), mask.Set{}, shares[i])
			free = free.Minus(kept[i])
		}
		for i := range pools {
			if cpus := pick(stock.Machine.Cores, free, kept[i], shares[i]); !cpus.IsZero() {
				borrowed[pools[i].Name], free = cpus, free.Minus(cpus)
			}
		}
	}
	return borrowed
}

// divide deals out CPUs one at a time to those who want more.
func divide(cpus int, wants []int) []int {
	shares := make([]int, len(wants))
	for dealt := true; dealt; {
		dealt = false
		for i, want := range wants {
			if cpus > 0 && shares[i] < want {
				shares[i]++
				cpus, dealt = cpus-1, true
			}
		}
	}
	return shares
}

// pick adds free CPUs to have until those are n. It completes the cores that it has,
// then takes whole ones, then any. Each time the highest go first, because claims
// are placed from the lowest.
func pick(cores []mask.Set, free, have mask.Set, n int) mask.Set {
	rank := func(core mask.Set) int {
		switch {
		case core.Overlaps(have):
			return 0
		case free.Contains(core):
			return 1
		}
		return 2
	}
	cores = slices.DeleteFunc(slices.Clone(cores), func(core mask.Set) bool { return !core.Overlaps(free) })
	slices.SortFunc(cores, func(a, b mask.Set) int { return cmp.Or(rank(a)-rank(b), b.First()-a.First()) })
	for _, core := range cores {
		for _, cpu := range slices.Backward(slices.Collect(core.Intersect(free).All())) {
			if have.Len() < n {
				have.Add(cpu)
			}
		}
	}
	return have
}
