package inventory

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/transition"
)

const (
	censusPage       = 500
	maxCensusBackoff = 2 * time.Minute
	censusTimeout    = time.Minute
)

// census times the search for claims that are allocated here but not prepared.
// The API cannot select claims by node, so that reads every claim in the cluster.
// It is done only while a change waits for it.
type census struct {
	// due is zero until the present offer has been seen in the API.
	due     time.Time
	backoff time.Duration
}

// worthACensus reports whether anything could move if the prepared claims turned
// out to be the only ones.
func (inv *Inventory) worthACensus(usage transition.Usage) bool {
	if !inv.slices.started() {
		return false
	}
	usage.Settled = true
	return inv.state.Releases(inv.target.offer, usage) || inv.poolsCanChange(usage)
}

// takeCensus returns the settled usage, or if it is too early, the one given.
func (inv *Inventory) takeCensus(ctx context.Context, unsettled transition.Usage) (transition.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	c := &inv.census
	if c.due.IsZero() {
		visible, err := inv.slices.visible(ctx, inv.state.Offer, isReclaimed)
		if visible {
			*c = census{due: time.Now().Add(inv.SettleTime), backoff: inv.SettleTime}
		}
		return unsettled, err
	}
	if time.Now().Before(c.due) {
		return unsettled, nil
	}
	c.due, c.backoff = time.Now().Add(c.backoff), min(2*c.backoff, maxCensusBackoff)

	orders, err := inv.allocated(ctx)
	if err != nil {
		return unsettled, fmt.Errorf("list the allocated claims: %w", err)
	}
	// One view of the ledger, so that each claim is either held or unprepared.
	return settledUsage(inv.Ledger.Claims(), orders), nil
}

func (inv *Inventory) allocated(ctx context.Context) ([]assign.Order, error) {
	var orders []assign.Order
	for options := (metav1.ListOptions{Limit: censusPage}); ; {
		page, err := inv.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, err
		}
		orders = append(orders, ordersOf(page.Items, inv.NodeName)...)
		if options.Continue = page.Continue; page.Continue == "" {
			return orders, nil
		}
	}
}

func ordersOf(claims []resourceapi.ResourceClaim, nodeName string) []assign.Order {
	var orders []assign.Order
	for i := range claims {
		// A claim whose amounts cannot be read can never be prepared either.
		if order, err := assign.OrderOf(&claims[i], nodeName); err == nil && len(order.Items) > 0 {
			orders = append(orders, order)
		}
	}
	return orders
}

func settledUsage(records []*ledger.Claim, orders []assign.Order) transition.Usage {
	usage := transition.UsageOf(records)
	usage.Settled = true
	byUID := map[string]*ledger.Claim{}
	for _, record := range records {
		byUID[record.UID] = record
	}
	for _, order := range orders {
		if record := byUID[order.Claim.UID]; record == nil || !order.FilledBy(record) {
			for _, item := range order.Items {
				usage.Add(item.Device, item.Amounts)
			}
		}
	}
	return usage
}
