// Package cost measures how far apart two workloads are. From near to far, they share an L3 cache, a NUMA node, a node,
// a zone or a region.
//
// This package imports only the standard library, because the daemon imports it.
package cost

// Cost says how far apart two pods that talk to each other are; lower is closer. Its two fields are not added up: any
// difference in Network outweighs every difference in Inside.
type Cost struct {
	// Network is the cost between the pods' nodes, on the scale of an AppGroup's maxNetworkCost.
	Network int64
	// Inside is the cost between the pods' CPUs, if both pods are on one node.
	Inside int64
}

const (
	// SameNode is the network cost between two pods on one node.
	SameNode int64 = 0
	// SameZone is the network cost between two nodes in one zone.
	SameZone int64 = 1
	// Unknown is the network cost between two nodes for which the [Table] gives no cost.
	Unknown int64 = 100
)

const (
	// sameCache is the value of Cost.Inside for CPUs that share an L3 cache.
	sameCache = 0
	// sameNUMANode is the value of Cost.Inside for CPUs that share only a NUMA node. For CPUs on different NUMA nodes,
	// Cost.Inside is sameNUMANode plus the kernel's distance between those NUMA nodes.
	sameNUMANode = 1
)

// Location says where on a node some CPUs are: in which NUMA node, and under which L3 cache.
type Location struct {
	NUMANode int
	// Cache identifies an L3 cache within the NUMA node. It is negative if the cache is unknown.
	Cache int
}

// Inside returns the cost between two locations on the same node. The cost is lowest if they share an L3 cache, and
// higher if they share only a NUMA node. If they are on different NUMA nodes, the given distance is added to that
// higher cost. The distance must be the one that the kernel reports between the two NUMA nodes.
func Inside(a, b Location, distance int) Cost {
	switch {
	case a.NUMANode != b.NUMANode:
		return Cost{Inside: sameNUMANode + int64(max(distance, 1))}
	case a.Cache == b.Cache && a.Cache >= 0:
		return Cost{Inside: sameCache}
	default:
		return Cost{Inside: sameNUMANode}
	}
}
