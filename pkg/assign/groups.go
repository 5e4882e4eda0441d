package assign

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

// cachesToAvoid returns the CPUs of the L3 caches in which a request with this
// config would meet a group that it keeps away from, or one that keeps away from it.
func (s *Stock) cachesToAvoid(config v1alpha1.ClaimConfig, claims []*ledger.Claim) mask.Set {
	var theirs, caches mask.Set
	if config.Group == "" && len(config.AwayFrom) == 0 {
		return caches
	}
	for _, claim := range claims {
		for i := range claim.Shares {
			if share := &claim.Shares[i]; slices.Contains(config.AwayFrom, share.Group) || slices.Contains(share.AwayFrom, config.Group) {
				theirs = theirs.Union(share.CPUs)
			}
		}
	}
	for _, cache := range s.Machine.L3Caches {
		if cache.Overlaps(theirs) {
			caches = caches.Union(cache)
		}
	}
	return caches
}
