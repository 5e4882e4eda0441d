package inventory

import (
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
)

// computeOffers fills in t.pools, t.offer and t.unresized from t.machine and the NodeConfig in t.config. It fails if
// the NodeConfig would not suit the machine once the hugepage pools have their configured sizes.
func (t *target) computeOffers(kubelet offer.Kubelet) (err error) {
	if t.pools, err = offer.HugepagePools(t.machine, t.config); err != nil {
		return err
	}
	provisioned, err := offer.Provisioned(t.machine, t.config)
	if err != nil {
		return err
	}
	later, err := offer.Compute(provisioned, t.config, kubelet)
	if t.offer, t.unresized = later, later; err != nil || len(transition.Unmet(t.pools, t.machine)) == 0 {
		return err
	}
	// Compute the offer for the hugepage pools' current sizes. Until a hugepage pool has shrunk, the machine may have less
	// normal memory than the NodeConfig reserves. The computation then fails, and is repeated with no normal memory to
	// offer.
	cfg := t.config
	now, tooSmall := offer.Compute(t.machine, cfg, kubelet)
	if tooSmall != nil {
		cfg.Reserved.Memory, cfg.Reserved.MemoryPerNUMANode = nil, nil
		kubelet.Memory = &offer.Budget{}
		if now, err = offer.Compute(t.machine, cfg, kubelet); err != nil {
			return err
		}
	}
	t.offer = transition.DuringResize(now, later)
	// t.unresized shows how far the hugepage pools can shrink, so it must include every hugepage, even those that are
	// missing from the Node's allocatable hugepages. Compute it without limiting it to the allocatable amount.
	kubelet.Hugepages = nil
	t.unresized, err = offer.Compute(t.machine, cfg, kubelet)
	return err
}

// countedHugepages returns, by NUMA node, the hugepages that are known to be part of the Node's allocatable amount. The
// driver never offers more than is allocatable, so every page that it has offered is part of that amount. For each page
// size, the result has the amount in the last offer or the amount that prepared claims hold, whichever is larger. See
// [offer.Kubelet.CountedHugepages].
func (inv *Inventory) countedHugepages() map[int]hugepage.Amounts {
	if inv.state.Offer == nil {
		return nil
	}
	counted, usage := map[int]hugepage.Amounts{}, inv.usage()
	for _, device := range inv.state.Offer.Devices {
		if device.Name != offer.MemoryDeviceName(device.NUMANode) {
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
