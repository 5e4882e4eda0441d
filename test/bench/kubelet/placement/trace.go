package main

import (
	"math/rand/v2"
	"slices"
)

// claimSizes is what a trace draws from. Each fits one L3 cache.
var claimSizes = []int{1, 2, 2, 4, 4, 6, 8, 8, 12, 16}

// fullestPercent is the most of a NUMA node that a trace holds at once.
const fullestPercent = 85

// step is a claim, and the ends of earlier ones that make room for it.
type step struct {
	// releases holds the indexes of the steps whose claims end first.
	releases []int
	cpus     int
}

// newTrace returns claims of random sizes for a NUMA node with the given number
// of CPUs. Random claims end whenever the next would make it too full.
func newTrace(seed uint64, cpus, claims int) []step {
	r := rand.New(rand.NewPCG(seed, 0))
	trace := make([]step, claims)
	var live []int
	held := 0
	for i := range trace {
		trace[i].cpus = claimSizes[r.IntN(len(claimSizes))]
		held += trace[i].cpus
		for held*100 > cpus*fullestPercent {
			at := r.IntN(len(live))
			held -= trace[live[at]].cpus
			trace[i].releases = append(trace[i].releases, live[at])
			live = slices.Delete(live, at, at+1)
		}
		live = append(live, i)
	}
	return trace
}
