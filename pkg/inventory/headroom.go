package inventory

import (
	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
)

// measured returns the offer with the idle time that the node has now.
func (inv *Inventory) measured(offer *allocatable.Offer) *allocatable.Offer {
	if inv.Headroom == nil {
		return offer.WithHeadroom(nil)
	}
	return offer.WithHeadroom(inv.Headroom())
}

func isReclaimed(device string) bool {
	named, _ := allocatable.Fractional(device)
	return named.Tier == v1alpha1.TierReclaimed
}
