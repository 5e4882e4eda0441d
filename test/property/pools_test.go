package property

import (
	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/placement"
)

// checkFraction checks a share of a CPU pool or of reclaimed time against its request.
func (s *simulation) checkFraction(c *claim, result placement.Result, share placement.Share) {
	device, _ := c.from.offer.Device(result.Device)
	node, _ := s.machine.NUMANode(device.NUMANode)
	asked, got := c.request(result).Capacity.Requests[v1alpha1.CapacityCPU], share.Reclaimed()
	if device.Tier == v1alpha1.TierShared {
		got = share.Pooled()
		if floor := share.Floors(); floor.IsZero() && s.takings == 0 || !node.CPUs.Contains(floor) || floor.Overlaps(s.held()) || !s.ofTier(device.Tier, floor) {
			s.failf("%s got the floor %q of %s, while claims hold %s", c.Name, floor, device.Name, s.held())
		}
	}
	if got != asked.MilliValue() || !share.CPUs.IsZero() {
		s.failf("%s asked %s for %s CPUs, and got %dm and CPUs %q", c.Name, device.Name, &asked, got, share.CPUs)
	}
	_, published := s.placer.Offer.Device(device.Name)
	s.seen.count("placed on tier "+string(device.Tier), true)
	s.seen.count("placed on a device that has gone, of tier "+string(device.Tier), !published)
}

// checkPools has each pool try to borrow random CPUs, including held ones and those of other pools,
// and checks that the node state gives no CPU to two owners.
func (s *simulation) checkPools() {
	placer, held := s.placer, s.held()
	borrowed := map[string]mask.Set{}
	for _, pool := range placer.Pools() {
		if pool.CPUs.Overlaps(held) {
			s.failf("CPUs %s are held, and in the floor of %s", pool.CPUs.Intersect(held), pool.Name)
		}
		borrowed[pool.Name] = s.some(s.machine.CPUs, pick(s.generator, 1, 2, 8))
	}
	node := state.Inputs{Placer: placer, Held: held, Adjustment: state.Adjustment{Borrowed: borrowed}}.NodeState()
	if node.Unclaimed.IsZero() || node.Unclaimed.Overlaps(held) {
		s.failf("ordinary pods have CPUs %q, while claims hold %s and pools ask for %v", node.Unclaimed, held, borrowed)
	}
	taken := held.Union(node.Unclaimed).Union(s.withheld)
	for _, device := range placer.Pools() {
		pool := node.Pools[device.Name]
		numaNode, _ := s.machine.NUMANode(device.NUMANode)
		if pool.CPUs.Overlaps(taken) || !pool.CPUs.Contains(device.CPUs) || !numaNode.CPUs.Contains(pool.CPUs) || !s.ofTier(device.Tier, pool.CPUs) {
			s.failf("%s has the floor %s and runs on %s, while others have %s", device.Name, device.CPUs, pool.CPUs, taken)
		}
		taken = taken.Union(pool.CPUs)
		s.seen.count("borrowed", pool.CPUs != pool.Floor)
	}
	s.checkAllocations()
}

// checkAllocations checks that the device of each claim, prepared or not, keeps its role, and that
// a pool with claims keeps CPUs to run on.
func (s *simulation) checkAllocations() {
	floors := map[string]mask.Set{}
	for _, pool := range s.placer.Pools() {
		floors[pool.Name] = pool.CPUs
	}
	for _, c := range s.claims {
		for _, result := range c.allocation.Results {
			then, _ := c.from.offer.Device(result.Device)
			if now, _ := s.placer.Device(result.Device); then.Tier != v1alpha1.TierReclaimed && now.Role != then.Role {
				s.failf("%s is on %s, whose role went from %q to %q", c.Name, result.Device, then.Role, now.Role)
			}
			wanted, _ := s.target.Device(result.Device)
			s.seen.count("a role waits", wanted.Role != then.Role)
			if then.Tier != v1alpha1.TierShared {
				continue
			}
			if floors[result.Device].IsZero() && c.from.takings == s.takings {
				s.failf("%s is on %s, which has no CPUs", c.Name, result.Device)
			}
			s.seen.count("a pool with claims was removed", wanted.IsEmpty())
			s.seen.count("a pool with claims has moved", !floors[result.Device].Overlaps(then.CPUs))
		}
	}
}
