package allocatable

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/topology"
)

// reserveMemory takes the reservations out of the devices, and then whatever
// still exceeds the kubelet's budget.
func (o *Offer) reserveMemory(m *topology.Machine, cfg v1alpha1.Reserved, budget *Budget) error {
	wanted := int64(defaultEvictionThreshold)
	if budget != nil {
		wanted = budget.Reserved
	}
	if cfg.Memory != nil {
		wanted = cfg.Memory.Value()
		if have := sum(o.memory()); wanted > have {
			return fmt.Errorf("reserved.memory: %s is more than the %s that this machine has outside hugepages; reserve less", cfg.Memory, topology.FormatBytes(have))
		}
	}
	taken, err := o.reservePerNode(m, cfg)
	if err != nil {
		return err
	}

	var unlisted []*int64
	for i := range o.Devices {
		if _, listed := cfg.MemoryPerNUMANode[o.Devices[i].NUMANode]; !listed {
			unlisted = append(unlisted, &o.Devices[i].Memory)
		}
	}
	// What the unlisted nodes cannot give comes from all.
	shrink(o.memory(), shrink(unlisted, wanted-taken))

	if budget != nil {
		excess := sum(o.memory()) - budget.Allocatable
		shrink(o.memory(), excess)
		if cfg.Memory != nil && excess >= MemoryUnit {
			o.warn("reserved.memory %s would offer more than the Node's allocatable memory; reserving %s more", cfg.Memory, topology.FormatBytes(excess))
		}
	}
	for _, bytes := range o.memory() {
		*bytes -= *bytes % MemoryUnit
	}
	return nil
}

// reservePerNode applies reserved.memoryPerNUMANode and returns what it took.
func (o *Offer) reservePerNode(m *topology.Machine, cfg v1alpha1.Reserved) (taken int64, err error) {
	for _, id := range slices.Sorted(maps.Keys(cfg.MemoryPerNUMANode)) {
		amount := cfg.MemoryPerNUMANode[id]
		if _, ok := m.NUMANode(id); !ok {
			return 0, fmt.Errorf("reserved.memoryPerNUMANode: this machine has no NUMA node %d; choose from %s", id, m.NUMANodeIDs())
		}
		i := slices.IndexFunc(o.Devices, func(d Device) bool { return d.NUMANode == id })
		if i < 0 {
			o.warn("reserved.memoryPerNUMANode.%d has no effect: that NUMA node has no CPUs, so its memory is not offered", id)
			continue
		}
		if have := o.Devices[i].Memory; amount.Value() > have {
			return 0, fmt.Errorf("reserved.memoryPerNUMANode.%d: %s is more than the %s that the node has outside hugepages; reserve less", id, &amount, topology.FormatBytes(have))
		}
		o.Devices[i].Memory -= amount.Value()
		taken += amount.Value()
	}
	return taken, nil
}

// memory returns the devices' amounts of memory, to be changed in place.
func (o *Offer) memory() []*int64 {
	amounts := make([]*int64, len(o.Devices))
	for i := range o.Devices {
		amounts[i] = &o.Devices[i].Memory
	}
	return amounts
}

// limitHugepages cuts the pools down to what the Node calls allocatable.
func (o *Offer) limitHugepages(limits hugepage.Amounts) {
	for _, size := range limits.Sizes() {
		pages := make([]*int64, len(o.Devices))
		for i := range o.Devices {
			pages[i] = new(o.Devices[i].Hugepages[size] / int64(size))
		}
		have, limit := sum(pages), limits[size]/int64(size)
		if have <= limit {
			continue
		}
		o.warn("offering only %d of %d %s pages, which is all that the Node lists as allocatable; restart the kubelet if the pool has grown", limit, have, size)
		shrink(pages, have-limit)
		for i := range o.Devices {
			if *pages[i] == 0 {
				delete(o.Devices[i].Hugepages, size)
			} else {
				o.Devices[i].Hugepages[size] = *pages[i] * int64(size)
			}
		}
	}
}

// shrink takes exactly cut off the amounts, in proportion to their size, and
// returns the part of it that they could not give.
func shrink(amounts []*int64, cut int64) (owed int64) {
	rest := sum(amounts)
	owed, cut = max(cut-rest, 0), min(cut, rest)
	for _, amount := range amounts {
		if cut <= 0 {
			break
		}
		// The product of two byte counts overflows 64 bits.
		hi, lo := bits.Mul64(uint64(cut), uint64(*amount))
		share, _ := bits.Div64(hi, lo, uint64(rest))
		rest -= *amount
		cut -= int64(share)
		*amount -= int64(share)
	}
	return owed
}

func sum(amounts []*int64) (n int64) {
	for _, amount := range amounts {
		n += *amount
	}
	return n
}
