package property

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

// member returns a place in an AppGroup, or nil. In each group, front and back talk.
func (d dice) member() *ledger.Member {
	group := pick(d, "shop", "shop", "shop", "bank")
	return pick(d, nil,
		&ledger.Member{AppGroup: group, Workload: "front", Peers: []string{"back"}},
		&ledger.Member{AppGroup: group, Workload: "back", Peers: []string{"front"}})
}

func (w *world) grouped() (records []*ledger.Claim) {
	for _, c := range w.claims {
		if c.record != nil && c.record.IsGrouped() {
			records = append(records, c.record)
		}
	}
	return records
}

// checkPeers fails if the status is untrue, or if a peer's cache could have held the
// CPUs on as few cores and none did.
func (w *world) checkPeers(c *claim, item assign.Item, share ledger.Share, held mask.Set) {
	var theirs mask.Set
	for _, other := range w.grouped() {
		if m := c.order.Member; m != nil && m.AppGroup == other.Member.AppGroup && m.Workload != other.Member.Workload {
			theirs = theirs.Union(other.CPUs())
		}
	}
	if theirs.IsZero() || share.CPUs.IsZero() {
		if share.Peers != nil {
			w.failf("%s has no peers or no CPUs, but reports %+v", c.Name, share.Peers)
		}
		return
	}
	caches := touched(w.machine.L3Caches, theirs)
	met := slices.ContainsFunc(caches, share.CPUs.Overlaps)
	if share.Peers == nil || share.Peers.Met != met || !met && len(share.Warnings) == 0 {
		w.failf("%s got CPUs %s with peers on %s, but reports %+v and %v", c.Name, share.CPUs, theirs, share.Peers, share.Warnings)
	}
	w.seen.count("placed beside a peer", met)
	w.seen.count("placed apart from its peers", !met)
	now, published := w.state.Offer.Device(item.Device)
	if met || !published || item.Config.Threads == v1alpha1.ThreadsSpread {
		return
	}
	for _, cache := range caches {
		free := now.CPUs.Minus(held).Intersect(cache)
		if mostOn(len(touched(w.machine.Cores, share.CPUs)), w.machine.Cores, free) >= share.CPUs.Len() {
			w.failf("%s got CPUs %s, though %s are free beside its peers on %s", c.Name, share.CPUs, free, theirs)
		}
	}
}
