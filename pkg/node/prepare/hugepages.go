package plugin

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/topology"
)

// checkHugepages fails if the pages that the scheduler granted are not there. It
// counts pools, not their use, so it cannot know what others have taken, and the
// pod would die of SIGBUS at first touch.
func (p *Plugin) checkHugepages(order assign.Order) error {
	wanted := map[int]hugepage.Amounts{}
	for _, item := range order.Items {
		if device, ok := p.Inventory.Stock().Device(item.Device); ok {
			wanted[device.NUMANode] = wanted[device.NUMANode].Plus(item.Amounts.Hugepages)
		}
	}
	for numaNode, amounts := range wanted {
		for size, bytes := range amounts {
			if err := p.checkPool(numaNode, size, bytes/int64(size)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plugin) checkPool(numaNode int, size hugepage.Size, want int64) error {
	free, total, err := topology.FreeHugepages(p.Inventory.HostRoot, numaNode, size)
	if err != nil {
		return err
	}
	var promised int64
	for _, record := range p.Ledger.Claims() {
		for i := range record.Shares {
			if share := &record.Shares[i]; share.Mems.Has(numaNode) {
				promised += share.Hugepages[size] / int64(size)
			}
		}
	}
	if free-promised >= want {
		return nil
	}
	// Pages that a claim has touched are no longer among the free ones. If they
	// cannot be counted, they may be all.
	owed := int64(0)
	if touched, err := p.Node.HugepagesInUse(numaNode, size); err == nil {
		owed = max(promised-touched/int64(size), 0)
	}
	if free-owed >= want {
		return nil
	}
	return fmt.Errorf("the claim needs %d pages of %s on NUMA node %d, where %d of %d are free and other claims are owed %d of those; "+
		"something outside the driver uses the rest, so stop it or reserve its pages in the NodeConfig, and the kubelet will try again",
		want, size, numaNode, free, total, owed)
}
