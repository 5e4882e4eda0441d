package convert

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// mebibyte is 1Mi. The scheduler rounds a request's memory up to a multiple of it.
const mebibyte = 1 << 20

// request is one request of the generated claim: amounts from one device, and the containers that use them.
type request struct {
	name string
	// part is the index, from 0, of the part of the claim that has this request. A part is a group of requests that must
	// be on the same NUMA node. A claim has several parts only if the pod may span NUMA nodes.
	part    int
	amounts corev1.ResourceList
	users   []string
	// keepsLimit means that the containers which use the request keep their CPU limits. The driver would otherwise lift
	// the limit of a container on exclusive CPUs.
	keepsLimit bool
	// copied is set, in place of amounts, if the request is for another driver's devices, and comes from a claim that
	// the pod is aligned with.
	copied *resourceapi.DeviceRequest
	// attribute is the attribute by which a copied request's devices name their NUMA node.
	attribute resourceapi.FullyQualifiedName
}

// isOwn reports whether a request is for this driver's devices.
func (r request) isOwn() bool { return r.copied == nil }

// isMemory reports whether a request is for this driver's memory or hugepages, and for no CPUs.
func (r request) isMemory() bool { return r.isOwn() && !has(r.amounts, corev1.ResourceCPU) }

// divide turns a [plan] into the claim's requests. It cuts the pod's CPUs and memory into parts of nearly equal size.
// Each part must fit on one NUMA node, and the scheduler may put several parts on the same one.
//
// Each part has its own requests, so that the sizes can differ: 5 CPUs become 3 and 2. A single request with a count of
// 2 would have to claim 3 CPUs twice, which is more than the pod has.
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

// divideCPUs spreads the CPUs of the given sets over the parts of a claim, so that each part gets a nearly equal
// number. A part is a group of requests that must be on one NUMA node.
//
// The largest [cpuSet] is assigned first. Each set goes to the part that still lacks the most CPUs. If the set has more
// CPUs than that part lacks, the set is split, and its remainder goes to other parts. The result has a request for each
// set, or for each piece of a split set.
func divideCPUs(sets []*cpuSet, parts int) []request {
	// If every set has an even number of CPUs, split in steps of 2. On a node that hands out only whole cores (the
	// NodeConfig's wholeCores), an odd request would be rounded up, and the pod would take more CPUs than it asked for.
	step := int64(2)
	if slices.ContainsFunc(sets, func(s *cpuSet) bool { return s.cpus%2 != 0 }) {
		step = 1
	}
	room := make([]int64, parts)
	for part := range room {
		room[part] = step * portion(total(sets)/step, part, parts)
	}
	var requests []request
	largestFirst := func(a, b *cpuSet) int { return cmp.Compare(b.cpus, a.cpus) }
	for _, s := range slices.SortedStableFunc(slices.Values(sets), largestFirst) {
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
			// Round up to whole MiB or pages, unless the scheduler counts the claim as part of the pod's requests
			// (NodeAllocatableMapping). In that case round down: rounding up could make the claim exceed the pod-level request,
			// and the scheduler never places such a pod.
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

// portion divides n into nearly equal whole parts, and returns the size of the part with the given index, counted from
// 0. The first parts take the remainder: 7 in three parts is 3, 2 and 2.
func portion(n int64, part, parts int) int64 { return (n + int64(parts-1-part)) / int64(parts) }
