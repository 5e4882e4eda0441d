package inventory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	listPageSize   = 500
	maxListBackoff = 2 * time.Minute
	listTimeout    = time.Minute

	// The daemons spread their listings over one SettleTime, and another for every claimsPerSettleTime claims in the
	// cluster, up to maxListSpread.
	claimsPerSettleTime = 200
	maxListSpread       = 5 * time.Minute
)

// listSchedule says when to list ResourceClaims from the API server, which is the only way to find claims that are
// allocated on this node but not prepared yet. The node's pods do not show them all, because a claim is allocated
// before its pod is bound. The API cannot select claims by node, so each listing reads every claim in the cluster.
// Claims are therefore listed only while a change of the offer depends on the result, and ever less often.
type listSchedule struct {
	// first is the earliest time for the first listing. It is zero until the API server's ResourceSlices have been seen
	// to match the current offer.
	first          time.Time
	spread         time.Duration
	slices, claims backoff.Schedule
}

// listSpread returns the time over which daemons spread their listings, in a cluster with the given number of claims.
// A change of the config reaches all daemons at about the same moment.
func listSpread(settleTime time.Duration, claims int64) time.Duration {
	return min(settleTime*time.Duration(1+claims/claimsPerSettleTime), maxListSpread)
}

// shouldListAllocated reports whether it is worth listing the cluster's ResourceClaims. It assumes the best result of
// the listing, which is that no allocated claim is waiting to be prepared. The listing is worthwhile if the daemon
// could then free retiring CPUs or resize a hugepage pool.
func (inv *Inventory) shouldListAllocated(usage transition.Usage) bool {
	if !inv.publisher.started() {
		return false
	}
	usage.Settled = true
	return inv.state.Releases(inv.target.offer, usage) || inv.poolsCanChange(usage)
}

// settleUsage lists the cluster's ResourceClaims, and returns how much of each device is taken by all allocated claims,
// prepared or not. If the listing fails, or [listSchedule] does not allow one yet, it returns the usage that it was
// given, which covers only the prepared claims. The first listing is due SettleTime after the given offer has been
// seen in the API, and a random part of [listSpread] later.
func (inv *Inventory) settleUsage(
	ctx context.Context, offered *offer.Offer, unsettled transition.Usage,
) (transition.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	next := &inv.listing
	if next.first.IsZero() {
		if !next.slices.Try(inv.Period, maxSlicesBackoff) {
			return unsettled, nil
		}
		// Devices of the reclaimed tier are ignored. Their capacity changes with the headroom, so the published slices might
		// never match the offer.
		published, err := inv.publisher.isPublished(ctx, offered, v1alpha1.TierReclaimed)
		if published {
			err = inv.scheduleListing(ctx)
		}
		return unsettled, err
	}
	if time.Now().Before(next.first) || !next.claims.Try(next.spread, maxListBackoff) {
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

// scheduleListing sets the time of the first listing. It counts the cluster's claims by asking for one of them.
func (inv *Inventory) scheduleListing(ctx context.Context) error {
	one, err := inv.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("count the cluster's claims: %w", err)
	}
	spread := listSpread(inv.SettleTime, int64(len(one.Items))+ptr.Deref(one.RemainingItemCount, 0))
	inv.listing.spread, inv.listing.first = spread, time.Now().Add(inv.SettleTime+rand.N(spread+1))
	return nil
}

// listAllocated returns the allocations of all claims that have a device of this node.
func (inv *Inventory) listAllocated(ctx context.Context) (allocations []placement.Allocation, err error) {
	for options := (metav1.ListOptions{Limit: listPageSize}); ; {
		page, err := inv.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			// A claim whose amounts cannot be read is skipped, because it can never be prepared.
			allocation, err := placement.AllocationOf(&page.Items[i], inv.NodeName)
			if err == nil && len(allocation.Results) > 0 {
				allocations = append(allocations, allocation)
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return allocations, nil
		}
	}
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
