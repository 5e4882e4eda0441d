package prepare

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/placement"
)

// reuse returns the claim's earlier record if that was made for this allocation. Otherwise it tries to replace the
// record with one that has the allocation's devices and the same grants. It returns nil if the claim must move.
func (p *Plugin) reuse(
	ctx context.Context, allocation placement.Allocation, earlier *placement.Record,
) (*placement.Record, error) {
	if earlier.Vacated {
		return nil, nil
	}
	if allocation.Matches(earlier) {
		restore := func() error { return p.restore(ctx, earlier) }
		// If no container has started with the claim since the node booted, other pods may have got to its memory first.
		if owner, _ := p.Host.Roster.Owner(earlier.UID); owner == "" {
			return earlier, p.AdmitClaim(ctx, allocation, restore)
		}
		return earlier, restore()
	}
	// The record does not match the allocation, for one of two reasons. It may be a recovered record, which names no
	// devices yet. Or the claim was allocated again without an unprepare, as when its pod is deleted by force and another
	// pod names the claim. In both cases, keep the same CPUs if they fit the allocation.
	return p.refit(ctx, allocation, earlier)
}

// move places a prepared claim anew, once no container runs with its earlier placement. The kubelet may never prepare
// the claim again, and [Plugin.gcLoop] visits only the claims in the ledger. So the earlier record is vacated
// instead of removed, and a move that fails or is cut short by a crash is tried again. Meanwhile other claims can have
// the earlier CPUs, which lets two claims swap devices.
func (p *Plugin) move(
	ctx context.Context, allocation placement.Allocation, earlier *placement.Record,
	consumers []resourceapi.ResourceClaimConsumerReference,
) (*placement.Record, error) {
	failed := func(what string, err error) error {
		err = fmt.Errorf("the claim was allocated again, and differently, but %s: %w", what, err)
		p.Reporter.SetWarning(earlier.UID, v1alpha1.ReasonAllocationChanged, err.Error())
		return err
	}
	if err := p.vacate(ctx, earlier); err != nil {
		return nil, failed("its earlier placement cannot end", err)
	}
	record, err := p.place(ctx, allocation)
	if err != nil {
		return nil, failed("it cannot be placed anew", err)
	}
	// The owner, fences and warnings of the earlier placement no longer apply.
	p.Reporter.Forget(record.UID)
	p.Reporter.TrackPrepared(record, consumers)
	klog.FromContext(ctx).Info("Moved", "claim", klog.KRef(record.Namespace, record.Name), "cpus", record.CPUs().String())
	return record, p.expose(ctx, record)
}

// vacate frees what a record holds, and leaves the claim in the ledger.
func (p *Plugin) vacate(ctx context.Context, record *placement.Record) error {
	if err := p.withdraw(ctx, record.UID); err != nil || record.Vacated {
		return err
	}
	if err := p.Ledger.Replace(record.Vacate()); err != nil {
		return err
	}
	return p.follow(ctx, record)
}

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
	p.Reporter.SetWarning(record.UID, v1alpha1.ReasonAllocationChanged, "")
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
		if !record.IsRecovered() || record.Vacated {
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
		if allocation, err := p.allocationOf(claim); err == nil {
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
