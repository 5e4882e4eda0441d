package offer

import (
	"fmt"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// offerCPUs makes the devices with exclusive CPUs, and the far-memory devices. It then takes CPUs out
// of them, in this order: the reserved CPUs, those that the host withholds, a core for ordinary pods if they need
// one, the cores that cannot be offered whole, and whatever still exceeds the Node's allocatable CPUs.
func (b *builder) offerCPUs() error {
	m, o := b.machine, b.offer
	if o.Ordinary = m.CPUs.Minus(m.Isolated); o.Ordinary.IsZero() {
		return fmt.Errorf("every online CPU (%s) is isolated; leave one out of isolcpus for ordinary pods", m.CPUs)
	}
	for _, node := range m.NUMANodes {
		o.Devices = append(o.Devices, b.devicesOf(node)...)
		if !node.CPUs.IsZero() {
			b.cpuAccounts[node.ID] = b.openAccount(node.ID, v1alpha1.CapacityCPU, int64(node.CPUs.Len()))
		}
	}
	reserved, reason, err := b.systemCPUs()
	if err != nil {
		return err
	}
	o.Reserved = reserved
	b.deductCPUs(reason, reserved)
	b.leaveOutWithheld()
	if o.Withheld.Overlaps(o.Ordinary) {
		return nil // The host withholds every CPU, so there is none to keep for ordinary pods.
	}
	b.keepCoreForOrdinaryPods()
	b.deductCPUs(ReasonIncompleteCores, b.incompleteCores())
	b.keepWithinCPUBudget()
	return nil
}

// systemCPUs returns the CPUs to keep for the system, and whether the NodeConfig or the kubelet reserved them. It uses
// the NodeConfig's reserved.cpus if that is set, and otherwise the kubelet's reservedSystemCPUs. If neither is set, it
// takes enough of the lowest-numbered cores for the amount of CPU that the kubelet reserves, and at least one core.
func (b *builder) systemCPUs() (mask.Set, Reason, error) {
	m := b.machine
	listed, err := mask.Parse(b.config.Reserved.CPUs)
	if err != nil {
		return mask.Set{}, "", fmt.Errorf("reserved.cpus: %w", err)
	}
	if unknown := listed.Minus(m.CPUs).Minus(m.Offline); !unknown.IsZero() {
		return mask.Set{}, "", fmt.Errorf("reserved.cpus: this machine has no CPU %s; choose from %s", unknown, m.CPUs)
	}
	if offline := listed.Intersect(m.Offline); !offline.IsZero() {
		b.warn("reserved.cpus lists CPUs %s, which are offline", offline)
	}
	switch kubelet := b.kubelet.ReservedCPUs.Intersect(m.CPUs); {
	case !listed.IsZero():
		if missed := kubelet.Minus(listed); !missed.IsZero() {
			b.warn("reserved.cpus leaves out CPUs %s of the kubelet's reservedSystemCPUs, so claims may get them",
				missed)
		}
		return listed.Intersect(m.CPUs), ReasonConfig, nil
	case !kubelet.IsZero():
		return kubelet, ReasonKubelet, nil
	}
	milliCPU := int64(1)
	if budget := b.kubelet.MilliCPU; budget != nil {
		milliCPU = max(budget.Reserved, 1)
	}
	return b.lowestCores(b.offer.Ordinary, int((milliCPU+999)/1000)), ReasonKubelet, nil
}

// lowestCores returns CPUs of the given set, taking them core by core from the lowest-numbered core upward. It
// stops once it has at least the given number of CPUs, or the set is used up.
func (b *builder) lowestCores(from mask.Set, count int) (cpus mask.Set) {
	for i := 0; i < len(b.machine.Cores) && cpus.Len() < count; i++ {
		cpus = cpus.Union(b.machine.Cores[i].Intersect(from))
	}
	return cpus
}

// keepCoreForOrdinaryPods ensures that ordinary pods have at least one CPU that no claim can take. Normally the
// reserved CPUs serve for that. If ordinary pods cannot use those, as under strictReservation, it takes one core out
// of the devices.
func (b *builder) keepCoreForOrdinaryPods() {
	o := b.offer
	spare := o.Ordinary.Minus(o.Reserved)
	switch strict := b.config.StrictReservation; {
	case strict && spare.IsZero():
		b.warn("strictReservation would leave ordinary pods no CPU, so they may use the reserved ones (%s); "+
			"reserve fewer", o.Reserved)
	case strict:
		o.Ordinary = spare
		b.deductCPUs(ReasonOrdinaryPods, b.lowestFullCore(spare))
	case !o.Reserved.Overlaps(o.Ordinary):
		core := b.lowestFullCore(spare)
		b.warn("ordinary pods cannot run on any reserved CPU, since those are isolated, offline or withheld; "+
			"also reserving %s", core)
		o.Reserved = o.Reserved.Union(core)
		b.deductCPUs(ReasonOrdinaryPods, core)
	}
}

// lowestFullCore returns the lowest-numbered core whose CPUs are all in the given set. If there is none, it takes
// the lowest core with any CPU in the set, and returns only its CPUs in the set.
func (b *builder) lowestFullCore(from mask.Set) mask.Set {
	for _, core := range b.machine.Cores {
		if from.Contains(core) {
			return core
		}
	}
	return b.lowestCores(from, 1)
}

// incompleteCores returns the CPUs that devices with WholeCores cannot hand out. A CPU is in the result if another
// thread of its core is not in the same device, or if its core has fewer threads than the device's ThreadsPerCore.
func (b *builder) incompleteCores() (cpus mask.Set) {
	for _, device := range b.offer.Devices {
		if !device.WholeCores {
			continue
		}
		for i := range b.machine.Cores {
			core := &b.machine.Cores[i]
			if device.CPUs.Has(core.First()) && core.Len() == device.ThreadsPerCore && device.CPUs.Contains(*core) {
				device.CPUs = device.CPUs.Minus(*core)
			}
		}
		cpus = cpus.Union(device.CPUs)
	}
	return cpus
}

// keepWithinCPUBudget takes CPUs out of the devices until the devices together have no more CPUs than the Node lists as
// allocatable. It takes isolated CPUs last: ordinary pods cannot run on those, so they would go unused. The CPUs that
// it takes are added to [Offer.Reserved]. Under strictReservation they are not added, so that ordinary pods can still
// use them.
func (b *builder) keepWithinCPUBudget() {
	budget := b.kubelet.MilliCPU
	if budget == nil {
		return
	}
	offered, limit := CPUsOf(b.offer.Devices), int(budget.Allocatable/1000)
	excess := offered.Len() - limit
	extra := b.lowestCores(offered.Minus(b.machine.Isolated), excess)
	extra = extra.Union(b.lowestCores(offered.Intersect(b.machine.Isolated), excess-extra.Len()))
	if extra.IsZero() {
		return
	}
	b.warn("%d CPUs are more than the %d that the Node lists as allocatable; also reserving %s",
		offered.Len(), limit, extra)
	b.deductCPUs(ReasonNodeAllocatable, extra)
	if !b.config.StrictReservation {
		b.offer.Reserved = b.offer.Reserved.Union(extra)
	}
}

// deductCPUs takes CPUs out of the devices, and records that as a deduction in the [Account] of each
// NUMA node concerned.
func (b *builder) deductCPUs(reason Reason, cpus mask.Set) {
	for i := range b.offer.Devices {
		device := &b.offer.Devices[i]
		if taken := device.CPUs.Intersect(cpus); !taken.IsZero() {
			device.CPUs = device.CPUs.Minus(taken)
			b.cpuAccounts[device.NUMANode].deduct(Deduction{Reason: reason, Amount: int64(taken.Len()), CPUs: taken})
		}
	}
}
