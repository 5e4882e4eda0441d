package offer

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Ordered returns a copy of the offer with its devices in the order in which to publish them. The scheduler's allocator
// takes the first device that fits, so the order decides which NUMA node a claim gets. The argument has what claims
// hold, by device name.
//
// Reclaimed devices go by their unclaimed idle time, the most first. The other devices keep their order unless
// o.Spread is set. Then the NUMA nodes on which claims hold the least come first. A device only ever changes places
// with its peers (see [Device.peerGroup]), so a DeviceClass that selects several tiers meets the tiers in the same
// order.
func (o *Offer) Ordered(held map[string]Amounts) *Offer {
	loads, places := map[peersOnNode]load{}, map[peerGroup][]int{}
	for i, d := range o.Devices {
		if o.Spread || d.Tier == v1alpha1.TierReclaimed {
			places[d.peerGroup()] = append(places[d.peerGroup()], i)
			loads[d.peersOnNode()] = loads[d.peersOnNode()].plus(d, held[d.Name])
		}
	}
	ordered := *o
	ordered.Devices = slices.Clone(o.Devices)
	for _, indexes := range places {
		sorted := slices.SortedStableFunc(slices.Values(indexes), func(a, b int) int {
			return loads[o.Devices[a].peersOnNode()].compare(loads[o.Devices[b].peersOnNode()])
		})
		for i, from := range sorted {
			ordered.Devices[indexes[i]] = o.Devices[from]
		}
	}
	return &ordered
}

// peerGroup identifies devices that are ordered among themselves: those of one CPU pool, those of reclaimed time, those
// of far memory, or all others.
type peerGroup struct {
	tier v1alpha1.Tier
	pool string
}

// peerGroup returns the device's group. The tiers of exclusive CPUs are in one group with the NUMA nodes' memory, so
// that a claim finds the same NUMA node first whether its first request is for memory or for CPUs.
func (d Device) peerGroup() peerGroup {
	switch d.Tier {
	case v1alpha1.TierShared, v1alpha1.TierReclaimed, v1alpha1.TierFarMemory:
		return peerGroup{d.Tier, d.Pool}
	default:
		return peerGroup{}
	}
}

// peersOnNode identifies the devices of one [peerGroup] on one NUMA node.
type peersOnNode struct {
	peerGroup
	numaNode int
}

func (d Device) peersOnNode() peersOnNode { return peersOnNode{d.peerGroup(), d.NUMANode} }

// load is what claims hold of some devices, and how many milli-CPUs they have left.
type load struct{ milliCPU, bytes, freeMilliCPU int64 }

func (l load) plus(d Device, held Amounts) load {
	milliCPU := 1000*int64(held.CPUs) + held.MilliCPU
	l.freeMilliCPU += d.MilliCPU() - milliCPU
	if d.Tier != v1alpha1.TierReclaimed { // Only the idle time that is left counts there.
		l.milliCPU, l.bytes = l.milliCPU+milliCPU, l.bytes+held.Memory+held.Hugepages.Total()
	}
	return l
}

// compare puts the emptier load first. It goes by what is held before what is free, because the reserved CPUs are
// usually all on one NUMA node, and equal replicas should be divided equally all the same.
func (l load) compare(o load) int {
	return cmp.Or(cmp.Compare(l.milliCPU, o.milliCPU), cmp.Compare(l.bytes, o.bytes),
		cmp.Compare(o.freeMilliCPU, l.freeMilliCPU))
}
