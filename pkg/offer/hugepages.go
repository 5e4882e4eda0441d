package allocatable

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// divideHugepages takes the reservations off each pool, and then whatever still
// exceeds what the Node calls allocatable.
func (d *division) divideHugepages() error {
	sizes, err := d.pageSizesInUse()
	if err != nil {
		return err
	}
	for _, size := range sizes {
		resource := v1alpha1.CapacityHugepagesPrefix + size.String()
		for _, node := range d.machine.NUMANodes {
			d.open(node.ID, resource, node.Hugepages[size])
		}
		accounts := d.offered(d.accountsOf(resource))
		if err := d.reserveHugepages(accounts, size); err != nil {
			return err
		}
		d.keepWithinHugepageBudget(accounts, size)
		for _, account := range accounts {
			if account.Allocatable > 0 {
				device := d.memoryDevice(account.NUMANode)
				device.Hugepages = device.Hugepages.Plus(hugepage.Amounts{size: account.Allocatable})
			}
		}
	}
	return nil
}

// pageSizesInUse returns the sizes that have a pool or a reservation.
func (d *division) pageSizesInUse() ([]hugepage.Size, error) {
	var inUse hugepage.Amounts
	for _, node := range d.machine.NUMANodes {
		inUse = inUse.Plus(node.Hugepages)
	}
	fields := map[string]v1alpha1.HugepageAmounts{"reserved.hugepages": d.config.Reserved.Hugepages}
	for id, amounts := range d.config.Reserved.HugepagesPerNUMANode {
		fields[fmt.Sprintf("reserved.hugepagesPerNUMANode.%d", id)] = amounts
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		for _, name := range slices.Sorted(maps.Keys(fields[field])) {
			size, err := pageSizeOf(d.machine, field, name)
			if err != nil {
				return nil, err
			}
			inUse = inUse.Plus(hugepage.Amounts{size: 0})
		}
	}
	return inUse.Sizes(), nil
}

// reserveHugepages only warns about a pool that is too small, since pools change
// while the driver runs.
func (d *division) reserveHugepages(accounts []*Account, size hugepage.Size) error {
	const field = "reserved.hugepagesPerNUMANode"
	cfg := d.config.Reserved
	whole := cfg.Hugepages[size.String()]
	rest := whole.Value()
	var listed mask.Set
	for _, id := range slices.Sorted(maps.Keys(cfg.HugepagesPerNUMANode)) {
		amount, ok := cfg.HugepagesPerNUMANode[id][size.String()]
		if !ok {
			continue
		}
		account, err := d.accountFor(accounts, field, id)
		if err != nil {
			return err
		}
		if account == nil {
			continue
		}
		if amount.Value() > account.Allocatable {
			d.warn("%s.%d.%s: %s is more than the %s in that pool; offering none of it", field, id, size, &amount, topology.FormatBytes(account.Allocatable))
		}
		taken := min(amount.Value(), account.Allocatable)
		account.deduct(Deduction{Reason: ReasonConfig, Amount: taken})
		rest -= taken
		listed.Add(id)
	}
	if owed := d.reserveRest(accounts, listed, ReasonConfig, rest, int64(size)); owed > 0 {
		d.warn("reserved.hugepages.%s: %s is more than the %s in the pools; offering none of them", size, &whole, topology.FormatBytes(whole.Value()-owed))
	}
	return nil
}

// keepWithinHugepageBudget cuts the pools that have grown the most. The Node does
// not say which those are, but without a history, the largest are a good guess.
func (d *division) keepWithinHugepageBudget(accounts []*Account, size hugepage.Size) {
	have, limit := allocatableOf(accounts), d.kubelet.Hugepages[size]
	if d.kubelet.Hugepages == nil || have <= limit {
		return
	}
	d.warn("offering only %d of %d %s pages, which is all that the Node lists as allocatable; restart the kubelet if the pool has grown", limit/int64(size), have/int64(size), size)
	counted := make([]int64, len(accounts))
	var total int64
	for i, account := range accounts {
		counted[i] = min(account.Allocatable, d.kubelet.CountedHugepages[account.NUMANode][size])
		total += counted[i]
	}
	if total > limit {
		clear(counted)
		total = 0
	}
	for i, account := range accounts {
		account.Allocatable -= counted[i]
	}
	levelDown(accounts, ReasonNodeAllocatable, limit-total, int64(size))
	for i, account := range accounts {
		account.Allocatable += counted[i]
	}
}
