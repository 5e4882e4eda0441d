package assign

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/network/near"
)

// preferences are what the node's other claims mean for a request's CPUs.
type preferences struct {
	// avoid are the CPUs to keep off, which comes before being near peers.
	avoid mask.Set
	peers near.Peers
	// leaveRoom is for the first of its peers on a node, so that the next fits beside it.
	leaveRoom bool
	// peersErr says why peers may be missing.
	peersErr error
}

// nearPeers returns the preferences that come of the order's AppGroup. A pod that
// could not be read has missed nothing unless its namespace has members here.
func (s *Stock) nearPeers(order Order) preferences {
	prefer := preferences{peers: near.Find(s.Machine, order.Claim.Namespace, order.Member, order.Grouped)}
	prefer.leaveRoom = order.Member != nil && len(order.Member.Peers) > 0 && prefer.peers.CPUs().IsZero()
	isMember := func(c *ledger.Claim) bool { return c.Member != nil && c.Namespace == order.Claim.Namespace }
	if order.MemberErr != nil && (order.Member != nil || slices.ContainsFunc(order.Grouped, isMember)) {
		prefer.peersErr = order.MemberErr
	}
	return prefer
}

// reportPeers says how near the chosen CPUs are to the peers.
func (d *draft) reportPeers(prefer preferences) {
	if prefer.peersErr != nil {
		d.warn(v1alpha1.ReasonPlacementNotIdeal, "it may be far from its peers, which are not known: %v", prefer.peersErr)
	}
	if d.Peers = prefer.peers.Status(d.CPUs); d.Peers != nil && !d.Peers.Met {
		cause := "device " + d.Device + " has no equally good CPUs there"
		if prefer.avoid.Contains(prefer.peers.CPUs()) {
			cause = "awayFrom keeps it out of theirs"
		}
		d.warn(v1alpha1.ReasonPlacementNotIdeal, "it shares no L3 cache with its peers on CPUs %s, because %s", prefer.peers.CPUs(), cause)
	}
}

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
