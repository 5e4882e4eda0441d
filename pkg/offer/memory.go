package allocatable

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// divideMemory takes off the hugepage pools and the reservations, and then
// whatever still exceeds the kubelet's budget.
func (d *division) divideMemory() error {
	for _, node := range d.machine.NUMANodes {
		account := d.open(node.ID, v1alpha1.CapacityMemory, node.Memory)
		account.deduct(Deduction{Reason: ReasonHugepages, Amount: min(total(node.Hugepages), node.Memory)})
	}
	accounts := d.offered(d.accountsOf(v1alpha1.CapacityMemory))
	if err := d.reserveMemory(accounts); err != nil {
		return err
	}
	if budget := d.kubelet.Memory; budget != nil {
		excess := allocatableOf(accounts) - budget.Allocatable
		shareOut(accounts, ReasonNodeAllocatable, excess, 1)
		if reserved := d.config.Reserved.Memory; reserved != nil && excess >= MemoryUnit {
			d.warn("reserved.memory %s would offer more than the Node's allocatable memory; reserving %s more", reserved, topology.FormatBytes(excess))
		}
	}
	for _, account := range accounts {
		account.deduct(Deduction{Reason: ReasonRounding, Amount: account.Allocatable % MemoryUnit})
		d.memoryDevice(account.NUMANode).Memory = account.Allocatable
	}
	return nil
}

func (d *division) reserveMemory(accounts []*Account) error {
	cfg := d.config.Reserved
	wanted, reason := int64(defaultEvictionThreshold), ReasonKubelet
	if d.kubelet.Memory != nil {
		wanted = d.kubelet.Memory.Reserved
	}
	if cfg.Memory != nil {
		wanted, reason = cfg.Memory.Value(), ReasonConfig
		if have := allocatableOf(accounts); wanted > have {
			return fmt.Errorf("reserved.memory: %s is more than the %s that this machine has outside hugepages; reserve less", cfg.Memory, topology.FormatBytes(have))
		}
	}
	var listed mask.Set
	for _, id := range slices.Sorted(maps.Keys(cfg.MemoryPerNUMANode)) {
		account, err := d.accountFor(accounts, "reserved.memoryPerNUMANode", id)
		if err != nil {
			return err
		}
		if account == nil {
			continue
		}
		amount := cfg.MemoryPerNUMANode[id]
		if amount.Value() > account.Allocatable {
			return fmt.Errorf("reserved.memoryPerNUMANode.%d: %s is more than the %s that the node has outside hugepages; reserve less", id, &amount, topology.FormatBytes(account.Allocatable))
		}
		account.deduct(Deduction{Reason: ReasonConfig, Amount: amount.Value()})
		wanted -= amount.Value()
		listed.Add(id)
	}
	d.reserveRest(accounts, listed, reason, wanted, 1)
	return nil
}

// reserveRest takes what single NUMA nodes have left of a machine's reservation
// from the other nodes with CPUs, where daemons allocate, and what those cannot
// give from all. It returns the part that none could give.
func (d *division) reserveRest(accounts []*Account, listed mask.Set, reason Reason, bytes, unit int64) (owed int64) {
	others := filter(accounts, func(a *Account) bool { return !listed.Has(a.NUMANode) && !d.far.Has(a.NUMANode) })
	return shareOut(accounts, reason, shareOut(others, reason, bytes, unit), unit)
}

// offered returns the accounts of the NUMA nodes that have a device for their
// memory, and writes off the others.
func (d *division) offered(accounts []*Account) []*Account {
	var offered []*Account
	for _, account := range accounts {
		if d.memoryDevice(account.NUMANode) != nil {
			offered = append(offered, account)
		} else {
			account.deduct(Deduction{Reason: ReasonNotFarMemory, Amount: account.Allocatable})
		}
	}
	return offered
}

// accountFor returns the account of a NUMA node that a field names. It is nil,
// with a warning, if the node's memory is not offered.
func (d *division) accountFor(offered []*Account, field string, id int) (*Account, error) {
	if _, ok := d.machine.NUMANode(id); !ok {
		return nil, fmt.Errorf("%s: this machine has no NUMA node %d; choose from %s", field, id, d.machine.NUMANodeIDs())
	}
	i := slices.IndexFunc(offered, func(a *Account) bool { return a.NUMANode == id })
	if i < 0 {
		d.warn("%s.%d has no effect: that NUMA node has no CPUs and is not in farMemory, so it is not offered", field, id)
		return nil, nil
	}
	return offered[i], nil
}

// memoryDevice returns the device for a NUMA node's memory, which is its first.
func (d *division) memoryDevice(numaNode int) *Device {
	for i := range d.offer.Devices {
		if d.offer.Devices[i].NUMANode == numaNode {
			return &d.offer.Devices[i]
		}
	}
	return nil
}
