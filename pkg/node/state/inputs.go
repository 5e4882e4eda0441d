package assign

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Adjustment is what changes while pods run. The zero Adjustment has every pool
// at its floor, and leaves all else alone.
type Adjustment struct {
	// Borrowed has the CPUs that pools have beyond their floors, by device. Those
	// that are held, or no longer [Stock.Lendable], count for nothing.
	Borrowed map[string]mask.Set
	// Rations and OrdinaryMems are as in [enforce.Node]. NUMA nodes without CPUs
	// are open, whether or not they are listed.
	Rations      map[int]int64
	OrdinaryMems mask.Set
}

// Pools returns the devices of shared pools, by name, retiring ones included. The
// CPUs of each are all of its present floor.
func (s *Stock) Pools() []allocatable.Device { return s.pools }

// Lendable returns the CPUs that pools on a NUMA node may borrow while no claim
// holds them. Ordinary pods always have others.
func (s *Stock) Lendable(numaNode int) mask.Set {
	var cpus mask.Set
	for i := range s.Offer.Devices {
		if d := &s.Offer.Devices[i]; d.NUMANode == numaNode && (d.Tier == v1alpha1.TierDedicated || d.Tier == v1alpha1.TierL3) {
			cpus = cpus.Union(d.CPUs)
		}
	}
	return cpus.Intersect(s.Offer.Ordinary)
}

// Node returns the state of the node while the given CPUs are held. A held CPU is
// in no pool, so a claim has its CPUs back from the moment it is recorded.
func (s *Stock) Node(held mask.Set, adjustment Adjustment) enforce.Node {
	node := enforce.Node{
		Online: s.Machine.CPUs, Unclaimed: s.Offer.Ordinary.Minus(held), AlwaysMems: s.Offer.AlwaysMems, Isolated: s.Machine.Isolated,
	}
	if !adjustment.OrdinaryMems.IsZero() {
		node.OrdinaryMems = adjustment.OrdinaryMems
		for _, numaNode := range s.Machine.NUMANodes {
			if numaNode.Memory > 0 {
				node.AllMems.Add(numaNode.ID)
			}
			if numaNode.Memory > 0 && numaNode.CPUs.IsZero() {
				node.OrdinaryMems.Add(numaNode.ID)
			}
		}
	}
	if len(s.Offer.NodeAgents) > 0 {
		node.AgentCPUs = s.Offer.Reserved.Intersect(s.Machine.CPUs).Minus(s.Machine.Isolated).Minus(held)
	}
	if len(adjustment.Rations) > 0 {
		node.Rations = adjustment.Rations
	}
	for _, device := range s.pools {
		pool := enforce.Pool{Floor: device.CPUs.Minus(held)}
		pool.CPUs = pool.Floor.Union(adjustment.Borrowed[device.Name].Intersect(s.Lendable(device.NUMANode)).Intersect(node.Unclaimed))
		if node.Pools == nil {
			node.Pools = map[string]enforce.Pool{}
		}
		node.Pools[device.Name], node.Unclaimed = pool, node.Unclaimed.Minus(pool.CPUs)
	}
	if node.Unclaimed.IsZero() {
		// Every CPU that nobody had has gone offline. Pods must run somewhere.
		if node.Unclaimed = s.Offer.Ordinary.Minus(held); node.Unclaimed.IsZero() {
			node.Unclaimed = mask.Of(s.Offer.Ordinary.First())
		}
	}
	return node
}

func poolsOf(shelves map[string]shelf) []allocatable.Device {
	var pools []allocatable.Device
	for _, name := range slices.Sorted(maps.Keys(shelves)) {
		if s := shelves[name]; s.Tier == v1alpha1.TierShared {
			named, _ := allocatable.Fractional(name)
			s.Pool, s.CPUs = named.Pool, s.CPUs.Union(s.retiring)
			pools = append(pools, s.Device)
		}
	}
	return pools
}
