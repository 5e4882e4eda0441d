package qos

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

// lend returns the CPUs that each pool borrows beyond its floor. The "before" map has the CPUs that each pool has
// borrowed so far, and the "sizes" map has the number of CPUs that each pool should have. Both maps and the result are
// keyed by device name.
//
// A pool borrows only CPUs of its own NUMA node that no claim holds, and never exceeds its maximum size. A pool keeps
// its borrowed CPUs where it can, so that running threads are not moved. If there are too few CPUs to borrow, they are
// divided evenly among the pools that want them.
func lend(placer *placement.Placer, held mask.Set, before map[string]mask.Set,
	sizes map[string]int) map[string]mask.Set {
	byNUMANode := map[int][]offer.Device{}
	taken := held
	for _, pool := range placer.Pools() {
		byNUMANode[pool.NUMANode] = append(byNUMANode[pool.NUMANode], pool)
		taken = taken.Union(pool.CPUs)
	}
	borrowed, cores := map[string]mask.Set{}, placer.Machine.Cores
	for numaNode, pools := range byNUMANode {
		free := placer.Lendable(numaNode).Minus(taken)
		wants := make([]int, len(pools))
		for i := range pools {
			wants[i] = min(sizes[pools[i].Name], pools[i].MaxCPUs) - pools[i].CPUs.Minus(held).Len()
		}
		counts := divide(free.Len(), wants)

		// Every pool keeps its old CPUs before any pool picks new CPUs.
		kept := make([]mask.Set, len(pools))
		for i := range pools {
			kept[i] = pick(cores, before[pools[i].Name].Intersect(free), mask.Set{}, counts[i])
			free = free.Minus(kept[i])
		}
		for i := range pools {
			if cpus := pick(cores, free, kept[i], counts[i]); !cpus.IsZero() {
				borrowed[pools[i].Name], free = cpus, free.Minus(cpus)
			}
		}
	}
	return borrowed
}

// divide distributes the given number of CPUs among pools. It takes how many CPUs each pool wants, and returns how many
// each pool gets. It gives one CPU to each pool in turn, so what one pool does not want goes to the others.
func divide(cpus int, wants []int) []int {
	counts := make([]int, len(wants))
	for dealt := true; dealt; {
		dealt = false
		for i, want := range wants {
			if cpus > 0 && counts[i] < want {
				counts[i]++
				cpus, dealt = cpus-1, true
			}
		}
	}
	return counts
}

// pick chooses CPUs for a pool to borrow. It adds CPUs from the "free" set to the "have" set until that set has n CPUs
// or no free CPU is left, and returns the result.
//
// pick first completes the cores that are partly in the "have" set, then takes wholly free cores, and then any free
// CPU. In each of these stages it starts with the highest CPU. Claims are placed from the lowest CPU up, so a claim is
// less likely to take a high CPU away from the pool.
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
