package allocatable

import (
	"fmt"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
)

// divideCPUs makes the devices, and takes out of them the reserved CPUs, a core
// for ordinary pods where they need one, the cores that cannot be offered whole,
// and last what still exceeds the kubelet's budget.
func (d *division) divideCPUs() error {
	m, o := d.machine, &d.offer
	if o.Ordinary = m.CPUs.Minus(m.Isolated); o.Ordinary.IsZero() {
		return fmt.Errorf("every online CPU (%s) is isolated; leave one out of isolcpus for ordinary pods", m.CPUs)
	}
	for _, node := range m.NUMANodes {
		o.Devices = append(o.Devices, d.devicesOf(node)...)
		if !node.CPUs.IsZero() {
			d.open(node.ID, v1alpha1.CapacityCPU, int64(node.CPUs.Len()))
		}
	}
	reserved, reason, err := d.systemCPUs()
	if err != nil {
		return err
	}
	o.Reserved = reserved
	d.withholdCPUs(reason, reserved)
	d.keepCoreForOrdinaryPods()
	d.withholdCPUs(ReasonIncompleteCores, d.incompleteCores())
	d.keepWithinCPUBudget()
	return nil
}

// systemCPUs returns the CPUs that the configuration reserves, else the kubelet.
func (d *division) systemCPUs() (mask.Set, Reason, error) {
	m := d.machine
	listed, err := mask.Parse(d.config.Reserved.CPUs)
	if err != nil {
		return mask.Set{}, "", fmt.Errorf("reserved.cpus: %w", err)
	}
	if unknown := listed.Minus(m.CPUs).Minus(m.Offline); !unknown.IsZero() {
		return mask.Set{}, "", fmt.Errorf("reserved.cpus: this machine has no CPU %s; choose from %s", unknown, m.CPUs)
	}
	if offline := listed.Intersect(m.Offline); !offline.IsZero() {
		d.warn("reserved.cpus lists CPUs %s, which are offline", offline)
	}
	switch kubelet := d.kubelet.ReservedCPUs.Intersect(m.CPUs); {
	case !listed.IsZero():
		if missed := kubelet.Minus(listed); !missed.IsZero() {
			d.warn("reserved.cpus leaves out CPUs %s of the kubelet's reservedSystemCPUs, so claims may get them", missed)
		}
		return listed.Intersect(m.CPUs), ReasonConfig, nil
	case !kubelet.IsZero():
		return kubelet, ReasonKubelet, nil
	}
	milliCPU := int64(1)
	if budget := d.kubelet.MilliCPU; budget != nil {
		milliCPU = max(budget.Reserved, 1)
	}
	return d.lowestCores(d.offer.Ordinary, int((milliCPU+999)/1000)), ReasonKubelet, nil
}

// lowestCores returns what from has of the lowest cores, until that is count CPUs.
func (d *division) lowestCores(from mask.Set, count int) (cpus mask.Set) {
	for i := 0; i < len(d.machine.Cores) && cpus.Len() < count; i++ {
		cpus = cpus.Union(d.machine.Cores[i].Intersect(from))
	}
	return cpus
}

// keepCoreForOrdinaryPods sees to it that they have a CPU which no claim can take.
func (d *division) keepCoreForOrdinaryPods() {
	o := &d.offer
	spare := o.Ordinary.Minus(o.Reserved)
	switch strict := d.config.StrictReservation; {
	case strict && spare.IsZero():
		d.warn("strictReservation would leave ordinary pods no CPU, so they may use the reserved ones (%s); reserve fewer", o.Reserved)
	case strict:
		o.Ordinary = spare
		d.withholdCPUs(ReasonOrdinaryPods, d.lowestFullCore(spare))
	case !o.Reserved.Overlaps(o.Ordinary):
		core := d.lowestFullCore(spare)
		d.warn("ordinary pods cannot run on any reserved CPU, since those are isolated or offline; also reserving %s", core)
		o.Reserved = o.Reserved.Union(core)
		d.withholdCPUs(ReasonOrdinaryPods, core)
	}
}

// lowestFullCore settles for part of a core if from has none in full.
func (d *division) lowestFullCore(from mask.Set) mask.Set {
	for _, core := range d.machine.Cores {
		if from.Contains(core) {
			return core
		}
	}
	return d.lowestCores(from, 1)
}

// incompleteCores returns the CPUs that keep devices from having whole cores only.
func (d *division) incompleteCores() (cpus mask.Set) {
	for _, device := range d.offer.Devices {
		if device.WholeCores && !device.CPUs.IsZero() {
			cpus = cpus.Union(device.CPUs.Minus(wholeCoresOf(d.machine, device.CPUs, device.ThreadsPerCore)))
		}
	}
	return cpus
}

// keepWithinCPUBudget takes isolated CPUs last, since nobody else could use them.
// Under strict reservation, what it takes stays with ordinary pods.
func (d *division) keepWithinCPUBudget() {
	budget := d.kubelet.MilliCPU
	if budget == nil {
		return
	}
	var offered mask.Set
	for i := range d.offer.Devices {
		offered = offered.Union(d.offer.Devices[i].CPUs)
	}
	excess := offered.Len() - int(budget.Allocatable/1000)
	extra := d.lowestCores(offered.Minus(d.machine.Isolated), excess)
	extra = extra.Union(d.lowestCores(offered.Intersect(d.machine.Isolated), excess-extra.Len()))
	if extra.IsZero() {
		return
	}
	d.warn("%d CPUs are more than the %d that the Node lists as allocatable; also reserving %s", offered.Len(), budget.Allocatable/1000, extra)
	d.withholdCPUs(ReasonNodeAllocatable, extra)
	if !d.config.StrictReservation {
		d.offer.Reserved = d.offer.Reserved.Union(extra)
	}
}

// withholdCPUs takes CPUs out of the devices, and enters them in the accounts.
func (d *division) withholdCPUs(reason Reason, cpus mask.Set) {
	taken := map[int]mask.Set{}
	for i := range d.offer.Devices {
		if device := &d.offer.Devices[i]; device.CPUs.Overlaps(cpus) {
			taken[device.NUMANode] = taken[device.NUMANode].Union(device.CPUs.Intersect(cpus))
			device.CPUs = device.CPUs.Minus(cpus)
		}
	}
	for _, account := range d.accountsOf(v1alpha1.CapacityCPU) {
		cpus := taken[account.NUMANode]
		account.deduct(Deduction{Reason: reason, Amount: int64(cpus.Len()), CPUs: cpus})
	}
}
