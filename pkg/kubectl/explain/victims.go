package explain

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/offer"
)

// maxTrials is how often [fewestVictims] may run the scheduler's allocator to look for a better set than it has found.
const maxTrials = 10000

// victim is a pod of lower priority that holds devices.
type victim struct {
	uid      types.UID
	name     string
	priority int32
	// milliCPU is the CPU in the pod's claims.
	milliCPU int64
	// holds describes the pod's allocations. Pods with the same description make the same room.
	holds string
}

// crowdedNode is a node that has no room for a pod's claims, with the claims that hold its devices.
type crowdedNode struct {
	view   simulate.View
	claims []*resourceapi.ResourceClaim
	// candidates are sorted by how readily to end them: the largest first, and among equals the lowest priority.
	candidates []victim
}

// findCandidates fills in n.candidates with the consumers of n.claims whose priority is known, and below the given one.
func (n *crowdedNode) findCandidates(priorities map[types.UID]int32, below int32) {
	byUID := map[types.UID]victim{}
	for _, claim := range n.claims {
		for _, consumer := range claim.Status.ReservedFor {
			priority, known := priorities[consumer.UID]
			if !known || priority >= below {
				continue
			}
			v := byUID[consumer.UID]
			v.uid, v.name, v.priority = consumer.UID, claim.Namespace+"/"+consumer.Name, priority
			if len(claim.Status.ReservedFor) > 1 {
				v.holds += string(claim.UID)
			}
			for _, result := range offer.ResultsOf(claim) {
				v.milliCPU += new(result.ConsumedCapacity[v1alpha1.CapacityCPU]).MilliValue()
				v.holds += fmt.Sprintln(result.Driver, result.Pool, result.Device)
				for _, name := range slices.Sorted(maps.Keys(result.ConsumedCapacity)) {
					v.holds += fmt.Sprintln(name, new(result.ConsumedCapacity[name]))
				}
			}
			byUID[v.uid] = v
		}
	}
	n.candidates = slices.SortedFunc(maps.Values(byUID), func(a, b victim) int {
		return cmp.Or(cmp.Compare(b.milliCPU, a.milliCPU), strings.Compare(a.holds, b.holds),
			cmp.Compare(a.priority, b.priority), strings.Compare(a.name, b.name))
	})
}

// fitsWithout reports whether the claims would fit once the given pods had ended. A claim is freed only when all of its
// consumers have ended.
func (n *crowdedNode) fitsWithout(ctx context.Context, ended []victim, claims []*resourceapi.ResourceClaim) bool {
	view := n.view
	view.Allocated = nil
	stays := func(consumer resourceapi.ResourceClaimConsumerReference) bool {
		return !slices.ContainsFunc(ended, func(v victim) bool { return v.uid == consumer.UID })
	}
	for _, claim := range n.claims {
		if consumers := claim.Status.ReservedFor; len(consumers) == 0 || slices.ContainsFunc(consumers, stays) {
			view.Allocated = append(view.Allocated, offer.ResultsOf(claim)...)
		}
	}
	return fitsOn(ctx, view, claims)
}

// eviction is a set of pods whose end makes room on a node.
type eviction struct {
	node    string
	victims []victim
}

func (e eviction) highestPriority() int32 {
	return slices.MaxFunc(e.victims, func(a, b victim) int { return cmp.Compare(a.priority, b.priority) }).priority
}

// search looks for an [eviction] that lets some claims fit.
type search struct {
	claims []*resourceapi.ResourceClaim
	nodes  []crowdedNode
	trials int
}

// fewestVictims returns the smallest set of one node's candidates whose end lets the claims fit. Among such sets, it
// prefers the one whose highest priority is lowest. The set is empty if there is none.
//
// It first finds a set on each node from which no pod can be spared, as the scheduler's own preemption does. It then
// tries all smaller sets. If that would take more than maxTrials or outlast ctx, isFewest is false.
func fewestVictims(
	ctx context.Context, claims []*resourceapi.ResourceClaim, nodes []crowdedNode,
) (best eviction, isFewest bool) {
	s := search{claims: claims, nodes: nodes}
	s.spare(ctx, func(victim) bool { return false })
	for _, n := range s.nodes {
		if e := n.sparingMost(ctx, claims); best.victims == nil || len(e.victims) < len(best.victims) {
			best = e
		}
	}
	for size := 1; size < len(best.victims); size++ {
		if smaller, found := s.ofSize(ctx, size); found {
			best = smaller
		}
	}
	isFewest = !s.isOver(ctx)
	for found := best.victims != nil; found; {
		s.spare(ctx, func(v victim) bool { return v.priority >= best.highestPriority() })
		var lower eviction
		if lower, found = s.ofSize(ctx, len(best.victims)); found {
			best = lower
		}
	}
	return best, isFewest
}

// spare takes some pods out of the search, and with them the nodes on which the other candidates cannot make room.
func (s *search) spare(ctx context.Context, isSpared func(victim) bool) {
	for i := range s.nodes {
		s.nodes[i].candidates = slices.DeleteFunc(slices.Clone(s.nodes[i].candidates), isSpared)
	}
	s.nodes = slices.DeleteFunc(s.nodes, func(n crowdedNode) bool {
		return len(n.candidates) == 0 || !n.fitsWithout(ctx, n.candidates, s.claims)
	})
}

// ofSize returns an eviction of the given number of pods, if it finds one before the search is over.
func (s *search) ofSize(ctx context.Context, size int) (eviction, bool) {
	for _, n := range s.nodes {
		for victims := range subsets(n.candidates, size) {
			if s.trials++; s.isOver(ctx) {
				return eviction{}, false
			}
			if n.fitsWithout(ctx, victims, s.claims) {
				return eviction{node: n.view.NodeName, victims: victims}, true
			}
		}
	}
	return eviction{}, false
}

func (s *search) isOver(ctx context.Context) bool { return s.trials > maxTrials || ctx.Err() != nil }

// sparingMost starts with the end of all candidates, which must make room, and spares each that it can, the smallest
// first.
func (n *crowdedNode) sparingMost(ctx context.Context, claims []*resourceapi.ResourceClaim) eviction {
	e := eviction{node: n.view.NodeName, victims: n.candidates}
	for i := range slices.Backward(n.candidates) {
		if rest := slices.Delete(slices.Clone(e.victims), i, i+1); len(rest) > 0 && n.fitsWithout(ctx, rest, claims) {
			e.victims = rest
		}
	}
	return e
}

// subsets yields the sets of the given size. Among pods that hold the same, such as replicas, it always takes the first
// ones, because any others would make the same room.
func subsets(candidates []victim, size int) iter.Seq[[]victim] {
	return func(yield func([]victim) bool) {
		if size == 0 {
			yield(nil)
			return
		}
		for i := range len(candidates) - size + 1 {
			if i > 0 && candidates[i].holds == candidates[i-1].holds {
				continue
			}
			for rest := range subsets(candidates[i+1:], size-1) {
				if !yield(append(rest, candidates[i])) {
					return
				}
			}
		}
	}
}
