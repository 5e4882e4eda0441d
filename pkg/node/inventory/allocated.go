package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	maxListBackoff = 2 * time.Minute
	listTimeout    = time.Minute
)

// listSchedule says when to list the node's allocated claims from the API server, which is the only way to find those
// that are not prepared yet. They are listed only while a change of the offer depends on the result, and the delay
// between listings doubles each time, up to maxListBackoff.
type listSchedule struct {
	// settled is the earliest time for the first listing. It is zero until the API server's ResourceSlices have been seen
	// to match the current offer.
	settled        time.Time
	slices, claims backoff.Schedule
}

// shouldListAllocated reports whether it is worth listing the node's ResourceClaims. It assumes the best result of
// the listing, which is that no allocated claim is waiting to be prepared. The listing is worthwhile if the daemon
// could then free retiring CPUs or resize a hugepage pool.
func (inv *Inventory) shouldListAllocated(usage transition.Usage) bool {
	if !inv.publisher.started() {
		return false
	}
	usage.Settled = true
	return inv.state.Releases(inv.target.offer, usage) || inv.poolsCanChange(usage)
}

// settleUsage lists the node's ResourceClaims, and returns how much of each device is taken by all allocated claims,
// prepared or not. If the listing fails, or [listSchedule] does not allow one yet, it returns the usage that it was
// given, which covers only the prepared claims. The first listing is due SettleTime after the given offer has been
// seen in the API.
func (inv *Inventory) settleUsage(
	ctx context.Context, offered *offer.Offer, unsettled transition.Usage,
) (transition.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	next := &inv.listing
	if next.settled.IsZero() {
		if !next.slices.Try(inv.Period, maxSlicesBackoff) {
			return unsettled, nil
		}
		// Devices of the reclaimed tier are ignored. Their capacity changes with the headroom, so the published slices might
		// never match the offer.
		published, err := inv.publisher.isPublished(ctx, offered, v1alpha1.TierReclaimed)
		if published {
			next.settled = time.Now().Add(inv.SettleTime)
		}
		return unsettled, err
	}
	if time.Now().Before(next.settled) || !next.claims.Try(inv.SettleTime, maxListBackoff) {
		return unsettled, nil
	}
	allocations, err := inv.listAllocated(ctx)
	if err != nil {
		return unsettled, fmt.Errorf("list the allocated claims: %w", err)
	}
	// The ledger is read only once here, so a claim that is being prepared right now counts exactly once. The claim counts
	// by its record if the ledger has one already, and otherwise by its allocation.
	return settledUsage(inv.Ledger.Records(), allocations), nil
}

// listAllocated returns the allocations on this node of the claims that [Inventory.readUnprepared] finds.
func (inv *Inventory) listAllocated(ctx context.Context) (allocations []placement.Allocation, err error) {
	claims, err := inv.readUnprepared(ctx)
	for i := range claims {
		// A claim whose amounts cannot be read is skipped, because it can never be prepared.
		if allocation, err := placement.AllocationOf(&claims[i], inv.NodeName); err == nil {
			allocations = append(allocations, allocation)
		}
	}
	return allocations, err
}

// settledUsage returns how much of each device is taken by the prepared claims in records, and by the allocations that
// have no record yet. It marks the result as Settled, which means that no claim is missing from it.
func settledUsage(records []*placement.Record, allocations []placement.Allocation) transition.Usage {
	usage := placement.UsageOf(records)
	usage.Settled = true
	byUID := map[string]*placement.Record{}
	for _, record := range records {
		byUID[record.UID] = record
	}
	for _, allocation := range allocations {
		if record := byUID[allocation.Claim.UID]; record == nil || !allocation.Matches(record) {
			for _, result := range allocation.Results {
				usage.Add(result.Device, result.Amounts)
			}
		}
	}
	return usage
}
