package property

import (
	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

// checkFraction holds a share of a pool or of idle time against its request.
func (w *world) checkFraction(c *claim, item assign.Item, share ledger.Share) {
	device, _ := c.from.offer.Device(item.Device)
	node, _ := w.machine.NUMANode(device.NUMANode)
	asked, got := c.request(item).Capacity.Requests[v1alpha1.CapacityCPU], share.Reclaimed()
	if device.Tier == v1alpha1.TierShared {
		got = share.Pooled()
		if floor := share.Floors(); floor.IsZero() || !node.CPUs.Contains(floor) || floor.Overlaps(w.held()) || !w.ofTier(device.Tier, floor) {
			w.failf("%s got the floor %q of %s, while claims hold %s", c.Name, floor, device.Name, w.held())
		}
	}
	if got != asked.MilliValue() || !share.CPUs.IsZero() {
		w.failf("%s asked %s for %s CPUs, and got %dm and CPUs %q", c.Name, device.Name, &asked, got, share.CPUs)
	}
	_, published := w.stock.Offer.Device(device.Name)
	w.seen.count("placed on tier "+string(device.Tier), true)
	w.seen.count("placed on a device that has gone, of tier "+string(device.Tier), !published)
}

// checkPools lets each pool ask for any CPUs at all, held and others' included.
func (w *world) checkPools() {
	stock, held := w.stock, w.held()
	borrowed := map[string]mask.Set{}
	for _, pool := range stock.Pools() {
		if pool.CPUs.Overlaps(held) {
			w.failf("CPUs %s are held, and in the floor of %s", pool.CPUs.Intersect(held), pool.Name)
		}
		borrowed[pool.Name] = w.some(w.machine.CPUs, pick(w.dice, 1, 2, 8))
	}
	node := stock.Node(held, assign.Adjustment{Borrowed: borrowed})
	if node.Unclaimed.IsZero() || node.Unclaimed.Overlaps(held) {
		w.failf("ordinary pods have CPUs %q, while claims hold %s and pools ask for %v", node.Unclaimed, held, borrowed)
	}
	taken := held.Union(node.Unclaimed)
	for _, device := range stock.Pools() {
		pool := node.Pools[device.Name]
		numaNode, _ := w.machine.NUMANode(device.NUMANode)
		if pool.CPUs.Overlaps(taken) || !pool.CPUs.Contains(device.CPUs) || !numaNode.CPUs.Contains(pool.CPUs) || !w.ofTier(device.Tier, pool.CPUs) {
			w.failf("%s has the floor %s and runs on %s, while others have %s", device.Name, device.CPUs, pool.CPUs, taken)
		}
		taken = taken.Union(pool.CPUs)
		w.seen.count("borrowed", pool.CPUs != pool.Floor)
	}
	w.checkAllocations()
}

// checkAllocations wants the device of each claim, prepared or not, to keep its
// role, and a pool to keep CPUs to run on.
func (w *world) checkAllocations() {
	floors := map[string]mask.Set{}
	for _, pool := range w.stock.Pools() {
		floors[pool.Name] = pool.CPUs
	}
	for _, c := range w.claims {
		for _, item := range c.order.Items {
			then, _ := c.from.offer.Device(item.Device)
			if now, _ := w.stock.Device(item.Device); then.Tier != v1alpha1.TierReclaimed && now.Role != then.Role {
				w.failf("%s is on %s, whose role went from %q to %q", c.Name, item.Device, then.Role, now.Role)
			}
			wanted, _ := w.target.Device(item.Device)
			w.seen.count("a role waits", wanted.Role != then.Role)
			if then.Tier != v1alpha1.TierShared {
				continue
			}
			if floors[item.Device].IsZero() {
				w.failf("%s is on %s, which has no CPUs", c.Name, item.Device)
			}
			w.seen.count("a pool with claims was removed", wanted.IsEmpty())
			w.seen.count("a pool with claims has moved", !floors[item.Device].Overlaps(then.CPUs))
		}
	}
}
