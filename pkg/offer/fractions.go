package allocatable

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// carvePools takes the floors out of the exclusive devices, in the order of the
// configuration, so that a pool added at its end moves no other.
func (d *division) carvePools() error {
	for i, pool := range d.config.Pools {
		listed, err := numaNodesOf(d.machine, fmt.Sprintf("pools[%d].numaNodes", i), pool.NUMANodes)
		if err != nil {
			return err
		}
		for _, node := range d.machine.NUMANodes {
			if listed.Has(node.ID) || listed.IsZero() && !node.CPUs.IsZero() {
				d.carve(pool, node)
			}
		}
	}
	d.withholdCPUs(ReasonIncompleteCores, d.incompleteCores())
	return nil
}

// carve settles for a lower floor rather than fail, since a NUMA node may become
// too small when a CPU goes offline.
func (d *division) carve(pool v1alpha1.CPUPool, node topology.NUMANode) {
	var from mask.Set
	for i := range d.offer.Devices {
		if device := &d.offer.Devices[i]; device.Tier == v1alpha1.TierDedicated || device.Tier == v1alpha1.TierL3 {
			from = from.Union(device.CPUs.Intersect(node.CPUs))
		}
	}
	device := d.fractional(poolDeviceName(node.ID, pool.Name), node)
	device.CPUs = d.highestCores(from, int(pool.CPUsPerNUMANode))
	device.MaxCPUs = int(cmp.Or(pool.MaxCPUsPerNUMANode, 2*pool.CPUsPerNUMANode))
	device.Overcommit = math.Round(1000*cmp.Or(pool.Overcommit, 1)) / 1000
	if got := device.CPUs.Len(); got < int(pool.CPUsPerNUMANode) {
		d.warn("pool %s gets %d of its %d CPUs on NUMA node %d, which has no more to give", pool.Name, got, pool.CPUsPerNUMANode, node.ID)
	}
	d.withholdCPUs(reasonPool+Reason(pool.Name), device.CPUs)
	d.offer.Devices = append(d.offer.Devices, device)
}

// highestCores returns count CPUs of from, or all of it: whole cores while they
// fit, then what is left of broken ones, and only then a part of another.
func (d *division) highestCores(from mask.Set, count int) (cpus mask.Set) {
	for _, suits := range []func(core mask.Set) bool{
		func(core mask.Set) bool { return from.Contains(core) && core.Len() <= count },
		func(core mask.Set) bool { return !from.Contains(core) },
		func(mask.Set) bool { return true },
	} {
		for i := len(d.machine.Cores) - 1; i >= 0 && count > 0; i-- {
			if core := d.machine.Cores[i]; suits(core) {
				threads := slices.Collect(core.Intersect(from).Minus(cpus).All())
				threads = threads[max(len(threads)-count, 0):]
				cpus, count = cpus.Union(mask.Of(threads...)), count-len(threads)
			}
		}
	}
	return cpus
}

// offerIdleTime adds the reclaimed devices, as they are on an idle machine.
func (d *division) offerIdleTime() error {
	for _, node := range d.machine.NUMANodes {
		if cpus := node.CPUs.Intersect(d.offer.Ordinary); d.config.Reclaimed && !cpus.IsZero() {
			device := d.fractional(reclaimedDeviceName(node.ID), node)
			device.Headroom = 1000 * int64(cpus.Len())
			d.offer.Devices = append(d.offer.Devices, device)
		}
	}
	return nil
}

func (d *division) fractional(name string, node topology.NUMANode) Device {
	m := d.machine
	device, _ := Fractional(name)
	device.HomeNode, device.Socket, device.ThreadsPerCore = m.HomeNode(node), m.SocketOf(node.CPUs), m.ThreadsPerCore(node.CPUs)
	return device
}

func (d *division) assignRoles() error {
	var taken mask.Set
	for i, role := range d.config.Roles {
		field := fmt.Sprintf("roles[%d].numaNodes", i)
		nodes, err := numaNodesOf(d.machine, field, role.NUMANodes)
		if err != nil {
			return err
		}
		if again := nodes.Intersect(taken); !again.IsZero() {
			return fmt.Errorf("%s: NUMA node %s has an earlier role too; give each NUMA node one at most", field, again)
		}
		taken = taken.Union(nodes)
		for j := range d.offer.Devices {
			if device := &d.offer.Devices[j]; nodes.Has(device.NUMANode) {
				device.Role = role.Name
			}
		}
	}
	return nil
}

// WithHeadroom returns the offer with the given milli-CPUs, by NUMA node, in its
// reclaimed devices. Those that have none are left out. It does not change o.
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
