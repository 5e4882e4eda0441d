package inventory

import (
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/transition"
)

// divide works out the offer and the pools from the machine and the config. The
// config is judged by the machine as it will be, with its pools provisioned.
func (t *target) divide(kubelet allocatable.Kubelet) (err error) {
	if t.pools, err = allocatable.Pools(t.machine, t.config); err != nil {
		return err
	}
	provisioned, err := allocatable.Provisioned(t.machine, t.config)
	if err != nil {
		return err
	}
	later, err := allocatable.Compute(provisioned, t.config, kubelet)
	if t.offer, t.room = later, later; err != nil || len(transition.Unmet(t.pools, t.machine)) == 0 {
		return err
	}
	// Until a pool has shrunk, the machine may lack the memory to be reserved, and
	// then it has none to offer.
	cfg := t.config
	now, tooSmall := allocatable.Compute(t.machine, cfg, kubelet)
	if tooSmall != nil {
		cfg.Reserved.Memory, cfg.Reserved.MemoryPerNUMANode = nil, nil
		kubelet.Memory = &allocatable.Budget{}
		if now, err = allocatable.Compute(t.machine, cfg, kubelet); err != nil {
			return err
		}
	}
	t.offer = transition.Earmark(now, later)
	// Pages that the kubelet has not counted can be given back all the same.
	kubelet.Hugepages = nil
	t.room, err = allocatable.Compute(t.machine, cfg, kubelet)
	return err
}

// resize returns the sizes that the pools can be given now.
func (t *target) resize(usage transition.Usage) []allocatable.Pool {
	return transition.Resize(t.pools, t.machine, t.room, usage)
}

// countedHugepages returns what each NUMA node has published, or at least has
// given to prepared claims.
func (inv *Inventory) countedHugepages() map[int]hugepage.Amounts {
	if inv.state.Offer == nil {
		return nil
	}
	counted, usage := map[int]hugepage.Amounts{}, inv.usage()
	for _, device := range inv.state.Offer.Devices {
		if device.Name != allocatable.MemoryDeviceName(device.NUMANode) {
			continue
		}
		amounts := hugepage.Amounts{}
		for size := range device.Hugepages.Plus(usage.Allocated[device.Name].Hugepages) {
			amounts[size] = max(device.Hugepages[size], usage.Allocated[device.Name].Hugepages[size])
		}
		counted[device.NUMANode] = amounts
	}
	return counted
}
