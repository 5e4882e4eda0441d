package placement

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// cachesToAvoid returns the CPUs of the L3 caches that a request with this ClaimConfig should stay out of. Those are
// the caches in which a conflicting share of one of the records has CPUs. A share conflicts with the request if
// config.AwayFrom lists the share's group, or if the share's AwayFrom lists config.Group.
func (p *Placer) cachesToAvoid(config v1alpha1.ClaimConfig, records []*Record) (caches mask.Set) {
	if config.Group == "" && len(config.AwayFrom) == 0 {
		return caches
	}
	var conflicting mask.Set
	for _, record := range records {
		for i := range record.Shares {
			share := &record.Shares[i]
			if slices.Contains(config.AwayFrom, share.Group) || slices.Contains(share.AwayFrom, config.Group) {
				conflicting = conflicting.Union(share.CPUs)
			}
		}
	}
	for _, cache := range p.Machine.L3Caches {
		if cache.Overlaps(conflicting) {
			caches = caches.Union(cache)
		}
	}
	return caches
}
