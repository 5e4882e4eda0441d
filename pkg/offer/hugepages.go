package offer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// offerHugepages gives each memory device the hugepages of its NUMA node, less the reservations and
// whatever still exceeds the Node's allocatable amount.
func (b *builder) offerHugepages() error {
	sizes, err := b.pageSizesInUse()
	if err != nil {
		return err
	}
	for _, size := range sizes {
		resource := v1alpha1.CapacityHugepagesPrefix + size.String()
		for _, node := range b.machine.NUMANodes {
			b.openAccount(node.ID, resource, node.Hugepages[size])
		}
		accounts := b.offeredAccounts(resource)
		if err := b.reserveHugepages(accounts, size); err != nil {
			return err
		}
		b.keepWithinHugepageBudget(accounts, size)
		for _, account := range accounts {
			if account.Allocatable > 0 {
				device := b.memoryDevice(account.NUMANode)
				device.Hugepages = device.Hugepages.Plus(hugepage.Amounts{size: account.Allocatable})
			}
		}
	}
	return nil
}

// pageSizesInUse returns the hugepage sizes of which the machine has pages, or which the NodeConfig's
// reserved section names.
func (b *builder) pageSizesInUse() ([]hugepage.Size, error) {
	var inUse hugepage.Amounts
	for _, node := range b.machine.NUMANodes {
		inUse = inUse.Plus(node.Hugepages)
	}
	fields := map[string]v1alpha1.HugepageAmounts{"reserved.hugepages": b.config.Reserved.Hugepages}
	for id, amounts := range b.config.Reserved.HugepagesPerNUMANode {
		fields[fmt.Sprintf("reserved.hugepagesPerNUMANode.%d", id)] = amounts
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		for _, name := range slices.Sorted(maps.Keys(fields[field])) {
			size, err := pageSizeOf(b.machine, field, name)
			if err != nil {
				return nil, err
			}
			inUse = inUse.Plus(hugepage.Amounts{size: 0})
		}
	}
	return inUse.Sizes(), nil
}

// reserveHugepages deducts the hugepages of one size that the NodeConfig reserves. A hugepage pool
// with fewer pages than are reserved causes a warning and not an error, because hugepage pools are
// resized while the driver runs.
func (b *builder) reserveHugepages(accounts []*Account, size hugepage.Size) error {
	const field = "reserved.hugepagesPerNUMANode"
	cfg := b.config.Reserved
	whole := cfg.Hugepages[size.String()]
	rest := whole.Value()
	var listed mask.Set
	for _, id := range slices.Sorted(maps.Keys(cfg.HugepagesPerNUMANode)) {
		amount, ok := cfg.HugepagesPerNUMANode[id][size.String()]
		if !ok {
			continue
		}
		account, err := b.accountFor(accounts, field, id)
		if err != nil {
			return err
		}
		if account == nil {
			continue
		}
		if amount.Value() > account.Allocatable {
			b.warn("%s.%d.%s: %s is more than the %s in that pool; offering none of it",
				field, id, size, &amount, machine.FormatBytes(account.Allocatable))
		}
		taken := min(amount.Value(), account.Allocatable)
		account.deduct(Deduction{Reason: ReasonConfig, Amount: taken})
		rest -= taken
		listed.Add(id)
	}
	if missing := b.reserveRest(accounts, listed, ReasonConfig, rest, int64(size)); missing > 0 {
		b.warn("reserved.hugepages.%s: %s is more than the %s in the pools; offering none of them",
			size, &whole, machine.FormatBytes(whole.Value()-missing))
	}
	return nil
}

// keepWithinHugepageBudget lowers the offered hugepages of one size to the Node's allocatable amount.
//
// The kubelet counts hugepages only when it starts. If the machine has more pages than are allocatable, a hugepage pool
// has grown since then, but the Node object does not show on which NUMA node. The pages in [Kubelet.CountedHugepages]
// stay on offer if possible, because claims may be using them. The excess is deducted from the NUMA nodes that have the
// most pages in addition to their CountedHugepages.
func (b *builder) keepWithinHugepageBudget(accounts []*Account, size hugepage.Size) {
	have, limit := allocatableOf(accounts), b.kubelet.Hugepages[size]
	if b.kubelet.Hugepages == nil || have <= limit {
		return
	}
	b.warn("offering only %d of %d %s pages, which is all that the Node lists as allocatable; "+
		"restart the kubelet if the pool has grown", limit/int64(size), have/int64(size), size)
	counted := make([]int64, len(accounts))
	var total int64
	for i, account := range accounts {
		counted[i] = min(account.Allocatable, b.kubelet.CountedHugepages[account.NUMANode][size])
		total += counted[i]
	}
	if total > limit {
		clear(counted)
		total = 0
	}
	for i, account := range accounts {
		account.Allocatable -= counted[i]
	}
	deductFromLargest(accounts, ReasonNodeAllocatable, limit-total, int64(size))
	for i, account := range accounts {
		account.Allocatable += counted[i]
	}
}

// WithHugepagesAtMost returns a copy of the offer with no more hugepages than the given bytes, by NUMA node and page
// size. Pools that are not listed stay as they are. It keeps every device, even one that has nothing left, because a
// claim that was allocated earlier may still have to be prepared on it.
func (o *Offer) WithHugepagesAtMost(most map[int]hugepage.Amounts) *Offer {
	offer := *o
	offer.Devices = slices.Clone(o.Devices)
	for i := range offer.Devices {
		device := &offer.Devices[i]
		for size, bytes := range most[device.NUMANode] {
			if device.Hugepages[size] > bytes {
				device.Hugepages = maps.Clone(device.Hugepages)
				if device.Hugepages[size] = bytes; bytes == 0 {
					delete(device.Hugepages, size)
				}
			}
		}
	}
	return &offer
}
