package prepare

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/placement"
)

// refit replaces a claim's record with one that matches the allocation and has the same grants, and returns the
// replacement. It returns nil if the allocation cannot give those grants. The caller holds the claim's lock.
func (p *Plugin) refit(
	ctx context.Context, allocation placement.Allocation, record *placement.Record,
) (*placement.Record, error) {
	allocation.Grouped = slices.DeleteFunc(p.Ledger.Records(), func(other *placement.Record) bool {
		return other.UID == record.UID || !other.IsGrouped()
	})
	refitted := p.State.Placer().Refit(allocation, record, p.Ledger.Held())
	if refitted == nil {
		return nil, nil
	}
	if err := p.Ledger.Replace(refitted); err != nil {
		return nil, err
	}
	return refitted, p.restore(ctx, refitted)
}

// refitRecovered gives the recovered records their devices, groups and peers again. It runs before the kubelet is
// served, so that new claims are placed near or away from the recovered ones, and so it needs no locks. A record that
// it cannot complete is left to [Plugin.gcLoop].
func (p *Plugin) refitRecovered(ctx context.Context) {
	type recovered struct {
		record     *placement.Record
		allocation placement.Allocation
	}
	var all []recovered
	for _, record := range p.Ledger.Records() {
		if !record.IsRecovered() {
			continue
		}
		claim, err := p.claimOf(ctx, record)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Serving the kubelet before all recovered claims have their devices")
			break
		}
		if claim == nil {
			continue
		}
		if allocation, err := placement.AllocationOf(claim, p.NodeName); err == nil {
			p.addAppGroup(ctx, &allocation, claim)
			all = append(all, recovered{record, allocation})
		}
	}
	// The first round restores each claim's own groups. Only in the second can each claim see those of all the others.
	for _, r := range slices.Concat(all, all) {
		if _, err := p.refit(ctx, r.allocation, r.record); err != nil {
			klog.FromContext(ctx).Error(err, "Failed to complete a recovered claim",
				"claim", klog.KRef(r.record.Namespace, r.record.Name))
		}
	}
}
