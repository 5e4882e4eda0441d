package plan

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// repack decides the NUMA nodes of all pods anew, as near to the present ones as it can.
func (s Scene) repack() {
	next := s
	next.Pods = slices.Clone(s.Pods)
	fits := next.pack(next.podsThat(func(*Pod) bool { return true }), nil, s.guarded(s.kinds()))
	if !fits {
		next.compromise()
	}
	for i := range next.Pods {
		pod, mems := &next.Pods[i], next.Pods[i].Mems
		pod.Mems = s.Pods[i].Mems
		pod.moveTo(mems, mems.First())
	}
	// A compromise is worth migrating pages for only if it does less harm than the present one.
	if fits || slices.Compare(next.harm(), s.harm()) < 0 {
		copy(s.Pods, next.Pods)
	}
}

// compromise places pods that do not fit around every promise. Those with hugepages choose first, and without regard to
// promised memory.
func (s Scene) compromise() {
	withHugepages := s.podsThat(func(pod *Pod) bool { return pod.Request.HasHugepages() })
	others := s.podsThat(func(pod *Pod) bool { return !pod.Request.HasHugepages() })
	s.withoutPromisedMemory().packOrYield(withHugepages, nil, s.kinds())
	s.packOrYield(others, withHugepages, []Kind{Memory})
}

// harm counts what is wrong with a scene, the gravest first: confined pods without room for their hugepages, claims
// whose hugepages are at risk, and then the same two for memory.
func (s Scene) harm() []int {
	var hugepages, memory int
	for _, f := range s.Shortfalls() {
		if f.Kind == Memory {
			memory++
		} else {
			hugepages++
		}
	}
	sizes := slices.DeleteFunc(s.kinds(), func(kind Kind) bool { return kind == Memory })
	return []int{s.cramped(sizes, bare), hugepages, s.cramped([]Kind{Memory}, bare), memory}
}

func (s Scene) podsThat(match func(*Pod) bool) (pods []*Pod) {
	for i := range s.Pods {
		if match(&s.Pods[i]) {
			pods = append(pods, &s.Pods[i])
		}
	}
	return pods
}

func (s Scene) withoutPromisedMemory() Scene {
	s.Promises = slices.Clone(s.Promises)
	for i := range s.Promises {
		s.Promises[i] = s.Promises[i].WithoutMemory()
	}
	return s
}

// packOrYield packs the pods around the promises of the given kinds. Until they fit, it gives up one NUMA node after
// another: first one whose promises are at risk already, and otherwise the one with the most room.
func (s Scene) packOrYield(pods, settled []*Pod, kinds []Kind) {
	rank := func(id int) (isAtRisk bool, room int64) {
		set := mask.Of(id)
		for _, kind := range kinds {
			if s.promisedOn(&set, kind) > 0 {
				isAtRisk, room = isAtRisk || s.spare(&set, kind, bare) < 0, room+s.room(&set, kind, bare)
			}
		}
		return isAtRisk, room
	}
	for guarded := s.guarded(kinds); !s.pack(pods, settled, guarded); {
		guarded.Remove(slices.MinFunc(slices.Collect(guarded.All()), func(a, b int) int {
			riskA, roomA := rank(a)
			riskB, roomB := rank(b)
			return cmp.Or(trueFirst(riskA, riskB), cmp.Compare(roomB, roomA))
		}))
	}
}
