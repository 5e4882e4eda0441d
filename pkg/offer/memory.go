package offer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// offerMemory gives each memory device the memory of its NUMA node, less the hugepage pools, the
// reservations, and whatever still exceeds the Node's allocatable memory.
func (b *builder) offerMemory() error {
	for _, node := range b.machine.NUMANodes {
		account := b.openAccount(node.ID, v1alpha1.CapacityMemory, node.Memory)
		account.deduct(Deduction{Reason: ReasonHugepages, Amount: min(node.Hugepages.Total(), node.Memory)})
	}
	accounts := b.offeredAccounts(v1alpha1.CapacityMemory)
	if err := b.reserveMemory(accounts); err != nil {
		return err
	}
	if budget := b.kubelet.Memory; budget != nil {
		excess := allocatableOf(accounts) - budget.Allocatable
		deductInProportion(accounts, ReasonNodeAllocatable, excess, 1)
		if reserved := b.config.Reserved.Memory; reserved != nil && excess >= MemoryUnit {
			b.warn("reserved.memory %s would offer more than the Node's allocatable memory; reserving %s more",
				reserved, machine.FormatBytes(excess))
		}
	}
	for _, account := range accounts {
		account.deduct(Deduction{Reason: ReasonRounding, Amount: account.Allocatable % MemoryUnit})
		b.memoryDevice(account.NUMANode).Memory = account.Allocatable
	}
	return nil
}

// reserveMemory deducts the memory that is reserved on the whole machine: the NodeConfig's
// reserved.memory, or else what the kubelet reserves. The amounts in reserved.memoryPerNUMANode count
// toward that total.
func (b *builder) reserveMemory(accounts []*Account) error {
	cfg := b.config.Reserved
	wanted, reason := int64(defaultEvictionThreshold), ReasonKubelet
	if b.kubelet.Memory != nil {
		wanted = b.kubelet.Memory.Reserved
	}
	if cfg.Memory != nil {
		wanted, reason = cfg.Memory.Value(), ReasonConfig
		if have := allocatableOf(accounts); wanted > have {
			return fmt.Errorf("reserved.memory: %s is more than the %s that this machine has outside hugepages; "+
				"reserve less", cfg.Memory, machine.FormatBytes(have))
		}
	}
	var listed mask.Set
	for _, id := range slices.Sorted(maps.Keys(cfg.MemoryPerNUMANode)) {
		account, err := b.accountFor(accounts, "reserved.memoryPerNUMANode", id)
		if err != nil {
			return err
		}
		if account == nil {
			continue
		}
		amount := cfg.MemoryPerNUMANode[id]
		if amount.Value() > account.Allocatable {
			return fmt.Errorf("reserved.memoryPerNUMANode.%d: %s is more than the %s that the NUMA node has "+
				"outside hugepages; reserve less", id, &amount, machine.FormatBytes(account.Allocatable))
		}
		account.deduct(Deduction{Reason: ReasonConfig, Amount: amount.Value()})
		wanted -= amount.Value()
		listed.Add(id)
	}
	b.reserveRest(accounts, listed, reason, wanted, 1)
	return nil
}

// reserveRest deducts the part of a machine-wide reservation that the NodeConfig does not assign to particular NUMA
// nodes. "bytes" is the size of that part, and "listed" has the NUMA nodes that have a reservation of their own.
//
// It first takes from the NUMA nodes that are not listed and have CPUs, because system daemons allocate their memory on
// NUMA nodes with CPUs. If those have too little, it takes the remainder from all NUMA nodes. It returns the bytes that
// it could not deduct anywhere.
func (b *builder) reserveRest(accounts []*Account, listed mask.Set, reason Reason, bytes, unit int64) (missing int64) {
	last := listed.Union(b.far)
	first := slices.DeleteFunc(slices.Clone(accounts), func(a *Account) bool { return last.Has(a.NUMANode) })
	return deductInProportion(accounts, reason, deductInProportion(first, reason, bytes, unit), unit)
}

// offeredAccounts returns the accounts for one resource, such as "memory" or "hugepages2Mi", of the NUMA nodes that
// have a memory device. A NUMA node without a memory device offers nothing, so offeredAccounts also deducts everything
// that is left in such a NUMA node's [Account].
func (b *builder) offeredAccounts(resource string) (offered []*Account) {
	for _, account := range b.accounts {
		switch {
		case account.Resource != resource:
		case b.memoryDevice(account.NUMANode) != nil:
			offered = append(offered, account)
		default:
			account.deduct(Deduction{Reason: ReasonNotFarMemory, Amount: account.Allocatable})
		}
	}
	return offered
}

// accountFor finds the [Account] of a NUMA node whose id the admin wrote in the given NodeConfig field. It searches the
// list "offered", which comes from [builder.offeredAccounts]. If the machine has no such NUMA node, it returns an
// error. If the NUMA node exists but is not in the list, it adds a warning and returns nil. The error and the warning
// both name the field.
func (b *builder) accountFor(offered []*Account, field string, id int) (*Account, error) {
	if _, ok := b.machine.NUMANode(id); !ok {
		return nil, errNoNUMANode(b.machine, field, strconv.Itoa(id))
	}
	i := slices.IndexFunc(offered, func(a *Account) bool { return a.NUMANode == id })
	if i < 0 {
		b.warn("%s.%d has no effect: that NUMA node has no CPUs and is not in farMemory, so it is not offered",
			field, id)
		return nil, nil
	}
	return offered[i], nil
}

// memoryDevice returns a NUMA node's memory device, which is its first device, or nil if it has no
// devices.
func (b *builder) memoryDevice(numaNode int) *Device {
	for i := range b.offer.Devices {
		if b.offer.Devices[i].NUMANode == numaNode {
			return &b.offer.Devices[i]
		}
	}
	return nil
}
