package allocatable

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// reserveCPUs takes the listed CPUs out of the devices, and then as many whole
// cores, from the lowest, as ordinary pods and the kubelet's budget call for.
func (o *Offer) reserveCPUs(m *topology.Machine, list string, budget *Budget) error {
	if o.Ordinary.IsZero() {
		return fmt.Errorf("every online CPU (%s) is isolated; leave one out of isolcpus for ordinary pods", m.CPUs)
	}
	listed, err := mask.Parse(list)
	if err != nil {
		return fmt.Errorf("reserved.cpus: %w", err)
	}
	if unknown := listed.Minus(m.CPUs).Minus(m.Offline); !unknown.IsZero() {
		return fmt.Errorf("reserved.cpus: this machine has no CPU %s; choose from %s", unknown, m.CPUs)
	}
	if offline := listed.Intersect(m.Offline); !offline.IsZero() {
		o.warn("reserved.cpus lists CPUs %s, which are offline", offline)
	}

	var offered mask.Set
	for i := range o.Devices {
		offered = offered.Union(o.Devices[i].CPUs)
	}
	o.Reserved = listed.Intersect(m.CPUs)
	for _, core := range m.Cores {
		if o.Reserved.Overlaps(o.Ordinary) && budget.allowsCPUs(offered.Minus(o.Reserved), o.Reserved, listed.IsZero()) {
			break
		}
		o.Reserved = o.Reserved.Union(core.Intersect(o.Ordinary))
	}
	if extra := o.Reserved.Minus(listed); !listed.IsZero() && !extra.IsZero() {
		o.warn("reserved.cpus %q leaves too little for the kubelet's reservation or for ordinary pods; also reserving %s", listed, extra)
	}
	for i := range o.Devices {
		o.Devices[i].CPUs = o.Devices[i].CPUs.Minus(o.Reserved)
	}
	return nil
}

// allowsCPUs reports whether a division keeps within the budget. One that
// follows the kubelet must also cover its reservation. An unknown budget allows
// any.
func (b *Budget) allowsCPUs(offered, reserved mask.Set, follow bool) bool {
	if b == nil {
		return true
	}
	return int64(offered.Len())*1000 <= b.Allocatable && (!follow || int64(reserved.Len())*1000 >= b.Reserved)
}
