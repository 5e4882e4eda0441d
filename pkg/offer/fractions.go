package offer

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// offerFractions adds the devices of the shared and reclaimed tiers.
//
// CPU pools get their floors in the order of the NodeConfig, so adding a pool at the end of the list
// moves no other pool. Reclaimed devices get the headroom of an idle machine, which
// [Offer.WithHeadroom] later replaces with a measurement.
func (b *builder) offerFractions() error {
	for i, pool := range b.config.Pools {
		listed, err := numaNodesOf(b.machine, fmt.Sprintf("pools[%d].numaNodes", i), pool.NUMANodes)
		if err != nil {
			return err
		}
		for _, node := range b.machine.NUMANodes {
			byDefault := listed.IsZero() && !node.CPUs.IsZero()
			if listed.Has(node.ID) || byDefault {
				b.addPool(pool, node)
			}
		}
	}
	b.deductCPUs(ReasonIncompleteCores, b.incompleteCores())

	for _, node := range b.machine.NUMANodes {
		if cpus := node.CPUs.Intersect(b.offer.Ordinary); b.config.Reclaimed && !cpus.IsZero() {
			device := b.newDevice(node, v1alpha1.TierReclaimed, "-"+string(v1alpha1.TierReclaimed))
			device.Headroom = 1000 * int64(cpus.Len())
			b.offer.Devices = append(b.offer.Devices, device)
		}
	}
	return nil
}

// addPool adds a CPU pool's device on one NUMA node, and takes the pool's floor out of that NUMA node's dedicated and
// l3 devices. If those devices have too few CPUs, the pool gets a smaller floor, and the offer gets a warning. That is
// not an error, because a valid NodeConfig can get into this state when a CPU goes offline.
func (b *builder) addPool(pool v1alpha1.CPUPool, node machine.NUMANode) {
	device := b.newDevice(node, v1alpha1.TierShared, "-"+poolPrefix+pool.Name)
	device.Pool, device.CPUs = pool.Name, b.highestCores(b.offer.PoolableCPUs(node.ID), int(pool.CPUsPerNUMANode))
	device.MaxCPUs = int(cmp.Or(pool.MaxCPUsPerNUMANode, 2*pool.CPUsPerNUMANode))
	device.Overcommit = math.Round(1000*cmp.Or(pool.Overcommit, 1)) / 1000
	if got := device.CPUs.Len(); got < int(pool.CPUsPerNUMANode) {
		b.warn("pool %s gets %d of its %d CPUs on NUMA node %d, which has no more to give",
			pool.Name, got, pool.CPUsPerNUMANode, node.ID)
	}
	b.deductCPUs(reasonPool+Reason(pool.Name), device.CPUs)
	b.offer.Devices = append(b.offer.Devices, device)
}

// highestCores picks "count" CPUs from the given set, or the whole set if it has fewer. It works from the
// highest-numbered core downward, in three rounds, so that it splits as few cores as possible:
//
//  1. It takes whole cores, as long as they do not exceed the count.
//  2. It takes CPUs of cores that are only partly in the set.
//  3. It splits a whole core.
func (b *builder) highestCores(from mask.Set, count int) (cpus mask.Set) {
	for _, suits := range []func(core mask.Set) bool{
		func(core mask.Set) bool { return from.Contains(core) && core.Len() <= count },
		func(core mask.Set) bool { return !from.Contains(core) },
		func(mask.Set) bool { return true },
	} {
		for i := len(b.machine.Cores) - 1; i >= 0 && count > 0; i-- {
			if core := b.machine.Cores[i]; suits(core) {
				threads := slices.Collect(core.Intersect(from).Minus(cpus).All())
				threads = threads[max(len(threads)-count, 0):]
				cpus, count = cpus.Union(mask.Of(threads...)), count-len(threads)
			}
		}
	}
	return cpus
}

// WithHeadroom returns a copy of the offer with new headroom on the reclaimed devices. milliCPU maps
// the id of a NUMA node to its headroom. Reclaimed devices without headroom are left out, so a nil map
// removes them all.
func (o *Offer) WithHeadroom(milliCPU map[int]int64) *Offer {
	offer := *o
	offer.Devices = slices.Clone(o.Devices)
	for i := range offer.Devices {
		if device := &offer.Devices[i]; device.Tier == v1alpha1.TierReclaimed {
			device.Headroom = max(milliCPU[device.NUMANode], 0)
		}
	}
	offer.Devices = slices.DeleteFunc(offer.Devices, Device.IsEmpty)
	return &offer
}
