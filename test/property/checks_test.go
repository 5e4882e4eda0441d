package property

import (
	"slices"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

// checkShare holds a placement against the device that the scheduler saw.
func (w *world) checkShare(c *claim, item assign.Item, share ledger.Share, held mask.Set) {
	device, _ := c.from.offer.Device(item.Device)
	node, _ := w.machine.NUMANode(device.NUMANode)
	asked := c.request(item).Capacity.Requests
	cpus, memory := asked[v1alpha1.CapacityCPU], asked[v1alpha1.CapacityMemory]
	unchanged := c.from.target == w.target
	reserved := w.target.Reserved
	if w.config.Reserved.CPUs != "" {
		reserved = reserved.Union(mask.MustParse(w.config.Reserved.CPUs))
	}

	switch got := share.CPUs; {
	case got.Len() != item.Amounts.CPUs || int64(got.Len()) < cpus.Value():
		w.failf("%s asked for %s CPUs, was charged %d, and got %s", c.Name, &cpus, item.Amounts.CPUs, got)
	case share.Memory < memory.Value() || share.Memory > 0 && share.Mems != mask.Of(node.ID):
		w.failf("%s asked %s for %s of memory, and got %d bytes on %s", c.Name, device.Name, &memory, share.Memory, share.Mems)
	case got.Overlaps(held):
		w.failf("%s got CPUs %s, which are held", c.Name, got.Intersect(held))
	case !node.CPUs.Contains(got):
		w.failf("%s got CPUs %s, which are offline or not on NUMA node %d", c.Name, got.Minus(node.CPUs), node.ID)
	case unchanged && got.Overlaps(reserved):
		w.failf("%s got the reserved CPUs %s", c.Name, got.Intersect(reserved))
	case !got.IsZero() && !w.ofTier(device.Tier, got):
		w.failf("%s got CPUs %s, which are not what the tier %s promises", c.Name, got, device.Tier)
	case device.WholeCores && slices.ContainsFunc(touched(w.machine.Cores, got), func(core mask.Set) bool { return !got.Contains(core) }):
		w.failf("%s got CPUs %s, which are not whole cores", c.Name, got)
	}
	if now, published := w.state.Offer.Device(item.Device); published && item.Config.Threads != v1alpha1.ThreadsSpread {
		w.checkSplit(c, share.CPUs, now.CPUs.Minus(held))
	}
	w.seen.count("placed on tier "+string(device.Tier), true)
	w.seen.count("placed in whole cores", device.Step() > 1)
	w.seen.count("placed after a change", !unchanged)
	w.seen.count("placed on CPUs that are reserved by now", share.CPUs.Overlaps(reserved))
}

func (c *claim) request(item assign.Item) *resourceapi.ExactDeviceRequest {
	requests := c.Spec.Devices.Requests
	return requests[slices.IndexFunc(requests, func(r resourceapi.DeviceRequest) bool { return r.Name == item.Request })].Exactly
}

func (w *world) ofTier(tier v1alpha1.Tier, cpus mask.Set) bool {
	switch m := w.machine; tier {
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
func (w *world) checkSplit(c *claim, got, free mask.Set) {
	if len(touched(w.machine.L3Caches, got)) < 2 {
		return
	}
	w.seen.count("split over L3 caches", true)
	cores := len(touched(w.machine.Cores, got))
	for _, cache := range w.machine.L3Caches {
		if mostOn(cores, w.machine.Cores, free.Intersect(cache)) >= got.Len() {
			w.failf("%s got CPUs %s in several L3 caches, though the free CPUs %s of one would do", c.Name, got, free.Intersect(cache))
		}
	}
}

// mostOn returns how many of the free CPUs the best n cores have.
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
func (w *world) checkNode() {
	held := w.held()
	ordinary := w.stock.Node(held, assign.Adjustment{}).Unclaimed
	if ordinary.IsZero() || ordinary.Overlaps(held) || !w.machine.CPUs.Minus(w.machine.Isolated).Contains(ordinary) {
		w.failf("ordinary pods have CPUs %q, while claims hold %s", ordinary, held)
	}
	w.checkPools()
	var offered mask.Set
	for _, device := range slices.Concat(w.state.Offer.Devices, w.state.Retiring) {
		if device.CPUs.Overlaps(offered) {
			w.failf("CPUs %s are in two devices", device.CPUs.Intersect(offered))
		}
		offered = offered.Union(device.CPUs)
	}
}

func (w *world) checkConverged() {
	if diff := gocmp.Diff(w.target, w.state.Offer, cmpopts.EquateEmpty(), cmpopts.EquateComparable(mask.Set{})); diff != "" || len(w.state.Retiring) > 0 {
		w.failf("with no claims left, %s is retiring, and the offer differs from the target (-want +got):\n%s", describe(w.state.Retiring), diff)
	}
}
