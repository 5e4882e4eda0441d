package placement

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Pools returns the devices of all CPU pools, published or retiring, sorted by name. Each device's
// CPUs are its whole current floor, including retiring CPUs. The caller must not change the slice.
func (p *Placer) Pools() []offer.Device { return p.pools }

// Lendable returns the CPUs that the pools on a NUMA node may borrow. A CPU is lendable if it is in one of the NUMA
// node's dedicated or l3 devices, and ordinary pods may use it too. The result includes held CPUs, which the caller
// has to leave out. Ordinary pods always have a CPU that is in no device, so they can still run if the pools borrow
// every lendable CPU.
func (p *Placer) Lendable(numaNode int) mask.Set {
	return p.Offer.PoolableCPUs(numaNode).Intersect(p.Offer.Ordinary)
}

func poolsOf(devices map[string]deviceInfo) (pools []offer.Device) {
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		if info := devices[name]; info.Tier == v1alpha1.TierShared {
			info.CPUs = info.CPUs.Union(info.retiring)
			pools = append(pools, info.Device)
		}
	}
	return pools
}
