package property

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/placement"
)

// member returns a random member of an AppGroup, or nil. In each AppGroup, the workloads front and
// back are peers.
func (g generator) member() *placement.Member {
	group := pick(g, "shop", "shop", "shop", "bank")
	return pick(g, nil,
		&placement.Member{AppGroup: group, Workload: "front", Peers: []string{"back"}},
		&placement.Member{AppGroup: group, Workload: "back", Peers: []string{"front"}})
}

func (s *simulation) grouped() (records []*placement.Record) {
	for _, c := range s.claims {
		if c.record != nil && c.record.IsGrouped() {
			records = append(records, c.record)
		}
	}
	return records
}

// checkPeers fails if a share's status for its peers is wrong. It also fails if the share is in no
// peer's cache, although one of those caches could have held it on as few cores.
func (s *simulation) checkPeers(c *claim, result placement.Result, share placement.Share, held mask.Set) {
	var peerCPUs mask.Set
	for _, other := range s.grouped() {
		if m := c.allocation.Member; m != nil && m.AppGroup == other.Member.AppGroup && m.Workload != other.Member.Workload {
			peerCPUs = peerCPUs.Union(other.CPUs())
		}
	}
	if peerCPUs.IsZero() || share.CPUs.IsZero() {
		if share.Peers != nil {
			s.failf("%s has no peers or no CPUs, but reports %+v", c.Name, share.Peers)
		}
		return
	}
	caches := touched(s.machine.L3Caches, peerCPUs)
	met := slices.ContainsFunc(caches, share.CPUs.Overlaps)
	if share.Peers == nil || share.Peers.Met != met || !met && len(share.Warnings) == 0 {
		s.failf("%s got CPUs %s with peers on %s, but reports %+v and %v", c.Name, share.CPUs, peerCPUs, share.Peers, share.Warnings)
	}
	s.seen.count("placed beside a peer", met)
	s.seen.count("placed apart from its peers", !met)
	now, published := s.state.Offer.Device(result.Device)
	if met || !published || result.Config.Threads == v1alpha1.ThreadsSpread {
		return
	}
	for _, cache := range caches {
		free := now.CPUs.Minus(held).Intersect(cache)
		if mostOn(len(touched(s.machine.Cores, share.CPUs)), s.machine.Cores, free) >= share.CPUs.Len() {
			s.failf("%s got CPUs %s, though %s are free beside its peers on %s", c.Name, share.CPUs, free, peerCPUs)
		}
	}
}
