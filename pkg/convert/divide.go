package convert

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// mebibyte is the step to which the scheduler rounds a request's memory up.
const mebibyte = 1 << 20

// request is what some containers take from one device.
type request struct {
	name string
	// part groups the requests that must be on one NUMA node.
	part       int
	amounts    corev1.ResourceList
	users      []string
	keepsLimit bool
}

// divide cuts a plan into parts of nearly equal size, which the scheduler may put
// on the same NUMA node or on different ones. The sums stay exact. A request
// with a count would round each part up instead, and so claim more than the pod has.
func divide(p plan, parts int, options Options) []request {
	requests := slices.Concat(divideCPUs(p.sets, parts), divideMemory(p, parts, options))
	slices.SortStableFunc(requests, func(a, b request) int { return cmp.Compare(a.part, b.part) })
	if parts > 1 {
		for i, r := range requests {
			requests[i].name = fmt.Sprintf("part%d-%s", r.part+1, r.name)
		}
	}
	return requests
}

// divideCPUs gives each set, the largest first, to the part with the most room,
// and splits a set only where it does not fit there.
func divideCPUs(sets []*cpuSet, parts int) []request {
	// Even sets split evenly, since nodes with wholeCores would round odd pieces up.
	step := int64(2)
	if slices.ContainsFunc(sets, func(s *cpuSet) bool { return s.cpus%2 != 0 }) {
		step = 1
	}
	room := make([]int64, parts)
	for part := range room {
		room[part] = step * portion(total(sets)/step, part, parts)
	}
	var requests []request
	for _, s := range slices.SortedStableFunc(slices.Values(sets), func(a, b *cpuSet) int { return cmp.Compare(b.cpus, a.cpus) }) {
		for left := s.cpus; left > 0; {
			part := slices.Index(room, slices.Max(room))
			cpus := min(left, room[part])
			left, room[part] = left-cpus, room[part]-cpus
			requests = append(requests, request{
				name: s.name, part: part, users: s.users, keepsLimit: s.keepsLimit,
				amounts: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)},
			})
		}
	}
	return requests
}

func divideMemory(p plan, parts int, options Options) []request {
	var requests []request
	for part := range parts {
		r := request{name: memoryRequest, part: part, users: p.members}
		for _, name := range namesIn(p.memory) {
			if name == corev1.ResourceCPU {
				continue
			}
			bytes, step := p.memory.Name(name, resource.BinarySI).Value(), int64(mebibyte)
			if size, err := pageSize(name); err == nil {
				step = int64(size)
			}
			// With the mapping, a claim above the pod-level request never schedules.
			if !options.NodeAllocatableMapping {
				bytes += step - 1
			}
			if steps := portion(bytes/step, part, parts); steps > 0 {
				set(&r.amounts, name, *resource.NewQuantity(steps*step, resource.BinarySI))
			}
		}
		if len(r.amounts) > 0 {
			requests = append(requests, r)
		}
	}
	return requests
}

// portion returns one part's share of n. The first parts take the remainder.
func portion(n int64, part, parts int) int64 { return (n + int64(parts-1-part)) / int64(parts) }
