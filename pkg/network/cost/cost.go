// Package cost is the one model of how far apart two workloads are. From near
// to far, they share an L3 cache, a NUMA node, a node, a zone or a region.
//
// The daemon imports it, so it depends on the standard library alone.
package cost

import "cmp"

// Cost is the price of talking from one place to another.
// Any step over the network outweighs every step inside a node, so the two are
// kept apart, and Network stays on the scale of an AppGroup's maxNetworkCost.
type Cost struct {
	Network int64
	Inside  int64
}

// The costs over the network that no table sets.
const (
	SameNode int64 = 0
	SameZone int64 = 1
	Unknown  int64 = 100
)

// The costs inside a node. Between NUMA nodes, the distance is added to
// sameNUMANode.
const (
	sameCache    = 0
	sameNUMANode = 1
)

// Compare returns -1 if c is cheaper than other, 1 if it is dearer, and else 0.
func (c Cost) Compare(other Cost) int {
	return cmp.Or(cmp.Compare(c.Network, other.Network), cmp.Compare(c.Inside, other.Inside))
}

// Seat is a place inside a node.
type Seat struct {
	NUMANode int
	// Cache tells the L3 caches of a NUMA node apart. It is negative if unknown.
	Cache int
}

// Inside returns the cost between two seats of one node. distance is the
// kernel's figure for their NUMA nodes, and counts only if those differ.
func Inside(a, b Seat, distance int) Cost {
	switch {
	case a.NUMANode != b.NUMANode:
		return Cost{Inside: sameNUMANode + int64(max(distance, 1))}
	case a.Cache == b.Cache && a.Cache >= 0:
		return Cost{Inside: sameCache}
	default:
		return Cost{Inside: sameNUMANode}
	}
}
