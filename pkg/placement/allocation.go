// Package assign turns what the scheduler allocated into a placement. It is pure.
package assign

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/publish"
)

// Order is the part of a claim's allocation that one node has to fill.
type Order struct {
	Claim grant.Claim
	Items []Item
	// Grouped are the node's claims for which [ledger.Claim.IsGrouped] holds.
	Grouped []*ledger.Claim
	// Member is the pod's place in an AppGroup, or nil. MemberErr says why that is
	// unknown or incomplete.
	Member    *ledger.Member
	MemberErr error
}

// HasCPUs reports whether the order is for any exclusive CPUs.
func (o Order) HasCPUs() bool {
	return slices.ContainsFunc(o.Items, func(item Item) bool { return item.Amounts.CPUs > 0 })
}

// Item is one allocation result.
type Item struct {
	Request, Device, ShareID string
	Amounts                  publish.Amounts
	Config                   v1alpha1.ClaimConfig
	// ConfigErr says why Config is the default and not what the claim has.
	ConfigErr error
}

// OrderOf returns what a claim was allocated from this driver's devices on the
// node. Results with admin access are left out: the scheduler did not charge for
// them, so they get nothing.
func OrderOf(claim *resourceapi.ResourceClaim, nodeName string) (Order, error) {
	order := Order{Claim: grant.Claim{UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name}}
	if claim.Status.Allocation == nil {
		return order, nil
	}
	devices := claim.Status.Allocation.Devices
	for _, result := range devices.Results {
		if result.Driver != v1alpha1.DriverName || result.Pool != nodeName || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		amounts, err := publish.Consumed(result)
		if err != nil {
			return Order{}, fmt.Errorf("request %s: %w", result.Request, err)
		}
		item := Item{Request: result.Request, Device: result.Device, ShareID: string(ptr.Deref(result.ShareID, "")), Amounts: amounts}
		item.Config, item.ConfigErr = config.ForResult(devices.Config, result)
		order.Items = append(order.Items, item)
	}
	return order, nil
}

// FilledBy reports whether a record is the placement of this very allocation.
// The scheduler draws new share ids each time that it allocates a claim.
func (o Order) FilledBy(record *ledger.Claim) bool {
	return slices.EqualFunc(o.Items, record.Shares, func(item Item, share ledger.Share) bool {
		return item.Request == share.Request && item.Device == share.Device && item.ShareID == share.ShareID
	})
}
