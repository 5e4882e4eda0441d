package convert

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// maxPartsAtOnce is the most parts whose NUMA nodes are all chosen before any cache is. With more parts, the choices of
// NUMA nodes alone are too many. test/bench/allocator measures the orders.
const maxPartsAtOnce = 4

// searchOrder returns this driver's requests and those copied from other claims as one list, in the order in which the
// scheduler's allocator answers soonest.
//
// The allocator gives the requests a device each, in their order. When a request finds none, the allocator tries every
// other choice of devices for the requests before it. So a request that can rule out a NUMA node must come before the
// requests that have a choice of devices within a NUMA node.
//
// Most classes have one device on each NUMA node, and their requests keep the order of [divide], by which [Pod]
// also recognizes a pod that an earlier release converted. Where the CPUs can come from several caches, the requests
// for CPUs go last. The largest of them is the likeliest to fail, and goes first.
// Above [maxPartsAtOnce], the requests are in that order within each part, and the parts go by their largest request.
func searchOrder(own, copied []request, s settings) []request {
	all := slices.Concat(own, copied)
	if deviceclass.InDomain(s.cpuClass) && s.cpuClass != deviceclass.L3 {
		return all
	}
	rank := func(r request) int64 { return cmp.Or(r.amounts.Cpu().Value(), math.MaxInt64) }
	slices.SortStableFunc(all, func(a, b request) int { return cmp.Compare(rank(b), rank(a)) })
	if s.numaNodes <= maxPartsAtOnce {
		return all
	}
	largest := map[int]int64{}
	for _, r := range own {
		largest[r.part] = max(largest[r.part], r.amounts.Cpu().Value())
	}
	slices.SortStableFunc(all, func(a, b request) int {
		return cmp.Or(cmp.Compare(largest[b.part], largest[a.part]), cmp.Compare(a.part, b.part))
	})
	return all
}

// searchWarnings returns a warning if no order of a pod's requests keeps the allocator's search short.
func searchWarnings(s settings) []string {
	if s.cpuClass != deviceclass.L3 || s.numaNodes <= maxPartsAtOnce {
		return nil
	}
	return []string{fmt.Sprintf("with the class %s, the scheduler can run out of time on a nearly full node; "+
		"set %s to %d or less", s.cpuClass, v1alpha1.AnnotationMaxNUMANodes, maxPartsAtOnce)}
}

func namesOf(requests []request) (names []string) {
	for _, r := range requests {
		names = append(names, r.name)
	}
	return names
}
