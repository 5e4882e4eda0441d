package property

import (
	"slices"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/placement"
)

// checkShare checks a share against its request, and against the device as the scheduler saw it.
func (s *simulation) checkShare(c *claim, result placement.Result, share placement.Share, held mask.Set) {
	device, _ := c.from.offer.Device(result.Device)
	node, _ := s.machine.NUMANode(device.NUMANode)
	asked := c.request(result).Capacity.Requests
	cpus, memory := asked[v1alpha1.CapacityCPU], asked[v1alpha1.CapacityMemory]
	unchanged := c.from.target == s.target
	reserved := s.target.Reserved
	if s.config.Reserved.CPUs != "" {
		reserved = reserved.Union(mask.MustParse(s.config.Reserved.CPUs))
	}

	switch got := share.CPUs; {
	case got.Len() != result.Amounts.CPUs || int64(got.Len()) < cpus.Value():
		s.failf("%s asked for %s CPUs, was charged %d, and got %s", c.Name, &cpus, result.Amounts.CPUs, got)
	case share.Memory < memory.Value() || share.Memory > 0 && share.Mems != mask.Of(node.ID):
		s.failf("%s asked %s for %s of memory, and got %d bytes on %s", c.Name, device.Name, &memory, share.Memory, share.Mems)
	case got.Overlaps(held):
		s.failf("%s got CPUs %s, which are held", c.Name, got.Intersect(held))
	case !node.CPUs.Contains(got):
		s.failf("%s got CPUs %s, which are offline or not on NUMA node %d", c.Name, got.Minus(node.CPUs), node.ID)
	case got.Overlaps(s.withheld):
		s.failf("%s got CPUs %s, which the host withholds", c.Name, got.Intersect(s.withheld))
	case unchanged && got.Overlaps(reserved):
		s.failf("%s got the reserved CPUs %s", c.Name, got.Intersect(reserved))
	case !got.IsZero() && !s.ofTier(device.Tier, got):
		s.failf("%s got CPUs %s, which are not what the tier %s promises", c.Name, got, device.Tier)
	case device.WholeCores && slices.ContainsFunc(touched(s.machine.Cores, got), func(core mask.Set) bool { return !got.Contains(core) }):
		s.failf("%s got CPUs %s, which are not whole cores", c.Name, got)
	}
	if now, published := s.state.Offer.Device(result.Device); published && result.Config.Threads != v1alpha1.ThreadsSpread {
		s.checkSplit(c, share.CPUs, now.CPUs.Minus(held))
	}
	s.seen.count("placed on tier "+string(device.Tier), true)
	s.seen.count("placed in whole cores", device.Step() > 1)
	s.seen.count("placed while CPUs are withheld", !s.withheld.IsZero())
	s.seen.count("placed after a change", !unchanged)
	s.seen.count("placed on CPUs that are reserved by now", share.CPUs.Overlaps(reserved))
}

func (c *claim) request(result placement.Result) *resourceapi.ExactDeviceRequest {
	requests := c.Spec.Devices.Requests
	return requests[slices.IndexFunc(requests, func(r resourceapi.DeviceRequest) bool { return r.Name == result.Request })].Exactly
}

func (s *simulation) ofTier(tier v1alpha1.Tier, cpus mask.Set) bool {
	switch m := s.machine; tier {
	case v1alpha1.TierIsolated:
		return m.Isolated.Contains(cpus)
	case v1alpha1.TierEfficiency:
		return m.Efficiency.Minus(m.Isolated).Contains(cpus)
	case v1alpha1.TierL3:
		return len(touched(m.L3Caches, cpus)) == 1 && !cpus.Overlaps(m.Isolated.Union(m.Efficiency))
	default:
		return !cpus.Overlaps(m.Isolated.Union(m.Efficiency))
	}
}

// checkSplit fails if one L3 cache could have held the CPUs on as few cores.
func (s *simulation) checkSplit(c *claim, got, free mask.Set) {
	if len(touched(s.machine.L3Caches, got)) < 2 {
		return
	}
	s.seen.count("split over L3 caches", true)
	cores := len(touched(s.machine.Cores, got))
	for _, cache := range s.machine.L3Caches {
		if mostOn(cores, s.machine.Cores, free.Intersect(cache)) >= got.Len() {
			s.failf("%s got CPUs %s in several L3 caches, though the free CPUs %s of one would do", c.Name, got, free.Intersect(cache))
		}
	}
}

// mostOn returns the largest number of free CPUs that any n of the cores have.
func mostOn(n int, cores []mask.Set, free mask.Set) (sum int) {
	var sizes []int
	for _, core := range cores {
		sizes = append(sizes, core.Intersect(free).Len())
	}
	slices.Sort(sizes)
	for _, size := range sizes[len(sizes)-n:] {
		sum += size
	}
	return sum
}

func touched(groups []mask.Set, cpus mask.Set) []mask.Set {
	return slices.DeleteFunc(slices.Clone(groups), func(group mask.Set) bool { return !group.Overlaps(cpus) })
}

// checkNode tests what must hold at every moment.
func (s *simulation) checkNode() {
	held := s.held()
	ordinary := state.Inputs{Placer: s.placer, Held: held}.NodeState().Unclaimed
	if ordinary.IsZero() || ordinary.Overlaps(held) || !s.usable().Contains(ordinary) {
		s.failf("ordinary pods have CPUs %q, while claims hold %s", ordinary, held)
	}
	s.checkPools()
	offered := s.withheld
	for _, device := range slices.Concat(s.state.Offer.Devices, s.state.Retiring) {
		if device.CPUs.Overlaps(offered) {
			s.failf("CPUs %s are in two devices, or withheld", device.CPUs.Intersect(offered))
		}
		offered = offered.Union(device.CPUs)
	}
}

func (s *simulation) checkConverged() {
	if diff := gocmp.Diff(s.target, s.state.Offer, cmpopts.EquateEmpty(), cmpopts.EquateComparable(mask.Set{})); diff != "" || len(s.state.Retiring) > 0 {
		s.failf("with no claims left, %s is retiring, and the offer differs from the target (-want +got):\n%s", describe(s.state.Retiring), diff)
	}
}
