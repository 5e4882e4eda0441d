package prepare

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/placement"
)

// checkHugepages fails if a NUMA node has fewer free hugepages than the allocation needs. The check is needed because
// the scheduler counts only the pages that claims hold, and not those that other processes have taken. Without the
// check, a pod could start and then die of SIGBUS when it touched a page that the kernel cannot supply.
func (p *Plugin) checkHugepages(allocation placement.Allocation) error {
	wanted := map[int]hugepage.Amounts{}
	for _, result := range allocation.Results {
		if device, ok := p.State.Placer().Device(result.Device); ok {
			wanted[device.NUMANode] = wanted[device.NUMANode].Plus(result.Amounts.Hugepages)
		}
	}
	for numaNode, amounts := range wanted {
		for size, bytes := range amounts {
			if err := p.checkHugepagePool(numaNode, size, bytes/int64(size)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plugin) checkHugepagePool(numaNode int, size hugepage.Size, want int64) error {
	free, total, err := machine.FreeHugepages(p.HostRoot, numaNode, size)
	if err != nil {
		return err
	}
	var promised int64
	for _, record := range p.Ledger.Records() {
		for i := range record.Shares {
			if share := &record.Shares[i]; share.Mems.Has(numaNode) {
				promised += share.Hugepages[size] / int64(size)
			}
		}
	}
	if free-promised >= want {
		return nil
	}
	// Subtract only the pages that other claims are owed: those that they were promised but have not touched yet. Touched
	// pages are missing from the count of free pages already, and must not be subtracted twice. If the touched pages
	// cannot be counted, assume that nothing is owed, rather than refuse a claim that may fit.
	owed := int64(0)
	if touched, err := p.Host.HugepagesInUse(numaNode, size); err == nil {
		owed = max(promised-touched/int64(size), 0)
	}
	if free-owed >= want {
		return nil
	}
	return fmt.Errorf("the claim needs %d pages of %s on NUMA node %d, where %d of %d are free and "+
		"other claims are owed %d of those; something outside the driver uses the rest, "+
		"so stop it or reserve its pages in the NodeConfig, and the claim will be tried again",
		want, size, numaNode, free, total, owed)
}
