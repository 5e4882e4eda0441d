package plan

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// caution is how much room a decision leaves spare on a NUMA node, in percent of its memory. The use of memory varies
// from one measurement to the next. Each step therefore leaves more room than the step that would undo it needs.
type caution int64

const (
	// bare is the last resort. Unlike the others, it does not allow for [Pod.Bound] either.
	bare     caution = 0
	staying  caution = 2
	moving   caution = 4
	widening caution = 8
	// growing is for a NUMA node that takes in pods because they may grow. They must be able to do that there.
	growing caution = 25
)

// Next returns the scene with the NUMA nodes that each pod should have. Taking a NUMA node from a pod makes the kernel
// migrate the pod's pages, so pods keep what they have unless a promise or another pod needs the room. If widen is
// true, pods also get back the NUMA nodes that have room for them again. The result expects the pages of moved pods to
// follow them, which the next measurement must confirm.
//
// Hugepages take precedence over memory. If the pods fit no other way, they get the NUMA nodes that they need although
// that puts promises at risk.
func (s Scene) Next(widen bool) Scene {
	s.Pods = slices.Clone(s.Pods)
	if widen {
		s.widen()
	}
	if s.isStrained() {
		s.repack()
	}
	for id := range s.Promised(Memory).All() {
		s.keepBurstsOff(mask.Of(id))
	}
	return s
}

// room returns the bytes of one kind that pods may have on the given NUMA nodes.
func (s Scene) room(set *mask.Set, kind Kind, c caution) int64 {
	room := s.unpromised(set, kind)
	if kind == Memory {
		room -= s.Total.on(set, Memory) / 100 * int64(c)
	}
	for i := 0; c != bare && i < len(s.Pods); i++ {
		room -= s.Pods[i].Bound.on(set, kind)
	}
	return room
}

// spare returns the room on the given NUMA nodes that the pods cannot take within their requests.
func (s Scene) spare(set *mask.Set, kind Kind, c caution) int64 {
	spare := s.room(set, kind, c)
	for i := range s.Pods {
		spare -= s.Pods[i].load(set, kind)
	}
	return spare
}

// guarded returns the NUMA nodes on which one of the kinds is promised.
func (s Scene) guarded(kinds []Kind) (set mask.Set) {
	for _, kind := range kinds {
		set = set.Union(s.Promised(kind))
	}
	return set
}

// groups divides the NUMA nodes into the units that pods are given. Each of the guarded NUMA nodes is a group by
// itself. The others are one group, because no promise depends on how the kernel spreads pages among them.
func (s Scene) groups(guarded mask.Set) (groups []mask.Set) {
	if others := s.All().Minus(guarded); !others.IsZero() {
		groups = append(groups, others)
	}
	for id := range guarded.All() {
		groups = append(groups, mask.Of(id))
	}
	return groups
}

// isStrained reports whether pods can take what was promised, or a confined pod may not find what it requested.
func (s Scene) isStrained() bool {
	for _, kind := range s.kinds() {
		for id := range s.Promised(kind).All() {
			if s.spare(new(mask.Of(id)), kind, staying) < 0 {
				return true
			}
		}
	}
	return s.cramped(s.kinds(), staying) > 0
}

// cramped counts the confined pods that may not find what they requested of the given kinds. A pod is sure to find it
// if, on all its NUMA nodes together or on those of one group, there is room for every pod that may use them.
func (s Scene) cramped(kinds []Kind, c caution) (count int) {
	all := s.All()
	groups, overloaded := append(s.groups(s.guarded(s.kinds())), all), map[mask.Set][]Kind{}
	for i := range s.Pods {
		pod := &s.Pods[i]
		hasRoom := func(group mask.Set) bool {
			set := group.Intersect(pod.Mems)
			if _, known := overloaded[set]; !known {
				overloaded[set] = slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return s.spare(&set, k, c) >= 0 })
			}
			return !set.IsZero() && !slices.ContainsFunc(overloaded[set], func(k Kind) bool { return pod.need(k) > 0 })
		}
		if pod.Mems != all && !slices.ContainsFunc(groups, hasRoom) {
			count++
		}
	}
	return count
}

// withstandsBursts reports whether the memory that is promised on a group of NUMA nodes is safe from pods that grow
// beyond their requests. One pod without a limit could fill any NUMA node, but it would be out of proportion to move
// every such pod for the smallest claim. So room is kept for growth by half of the NUMA node's memory at most. That
// leaves time to measure the growth and react to it.
func (s Scene) withstandsBursts(group *mask.Set, c caution) bool {
	return s.promisedOn(group, Memory) == 0 || s.spare(group, Memory, c) >= s.bursts(group)
}

// bursts returns the room that is kept on the given NUMA nodes for pods that grow beyond their requests.
func (s Scene) bursts(set *mask.Set) (bytes int64) {
	most := s.maxBurst(set)
	for i := range s.Pods {
		bytes = min(most, bytes+min(most, s.Pods[i].burst(set)))
	}
	return bytes
}

func (s Scene) maxBurst(set *mask.Set) int64 { return s.Total.on(set, Memory) / 2 }

// burst returns how much memory the pod can take on the given NUMA nodes beyond its load there.
func (p *Pod) burst(set *mask.Set) int64 {
	if !p.Mems.Overlaps(*set) {
		return 0
	}
	return max(0, p.Limit-p.load(set, Memory))
}

// keepBurstsOff takes pods whose limits are above their requests off a NUMA node until the NUMA node withstands the
// bursts of those that remain. A pod leaves only if it has a safe place with room for it.
func (s Scene) keepBurstsOff(numaNode mask.Set) {
	if s.withstandsBursts(&numaNode, staying) {
		return
	}
	var candidates []*Pod
	for i := range s.Pods {
		if pod := &s.Pods[i]; pod.burst(&numaNode) > 0 && !pod.Local.Overlaps(numaNode) {
			candidates = append(candidates, pod)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(b.Limit, a.Limit), cmp.Compare(a.resident(&numaNode), b.resident(&numaNode)))
	})
	kinds := s.kinds()
	groups := s.groups(s.guarded(kinds))
	for _, pod := range candidates {
		for _, group := range groups {
			target := group.Intersect(pod.Mems).Minus(numaNode)
			if target.IsZero() {
				continue
			}
			before := *pod
			pod.moveTo(pod.Mems.Minus(numaNode), target.First())
			overloads := func(kind Kind) bool { return pod.need(kind) > 0 && s.spare(&target, kind, growing) < 0 }
			if !slices.ContainsFunc(kinds, overloads) && s.withstandsBursts(&target, moving) {
				break
			}
			*pod = before
		}
		if s.withstandsBursts(&numaNode, staying) {
			return
		}
	}
}

// widen gives each pod the groups of NUMA nodes that have room for it. That migrates no pages.
func (s Scene) widen() {
	kinds, all := s.kinds(), s.All()
	for _, group := range s.groups(s.guarded(kinds)) {
		for i := range s.Pods {
			pod := &s.Pods[i]
			before := pod.Mems
			if pod.Mems = before.Union(group); before.Overlaps(group) {
				continue
			}
			harms := func(kind Kind) bool {
				reliesOnGroup := func(other Pod) bool {
					return other.UID != pod.UID && other.Mems != all && other.Mems.Overlaps(group) && other.need(kind) > 0
				}
				return pod.need(kind) > 0 && s.spare(&group, kind, widening) < 0 &&
					(s.promisedOn(&group, kind) > 0 || slices.ContainsFunc(s.Pods, reliesOnGroup))
			}
			takesMemory := pod.need(Memory) > 0 || pod.Limit > 0
			if slices.ContainsFunc(kinds, harms) || takesMemory && !s.withstandsBursts(&group, widening) {
				pod.Mems = before
			}
		}
	}
}
