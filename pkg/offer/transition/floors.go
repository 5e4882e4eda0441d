package transition

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

func isPool(d offer.Device) bool { return d.Tier == v1alpha1.TierShared }

func floorsOf(devices []offer.Device) mask.Set { return offer.CPUsOf(devices, v1alpha1.TierShared) }

// yieldToFloors lets pools take CPUs from a withdrawn device before all of that device's claims have ended. This
// matters when the target's floors take every CPU of an l3 device, so that the l3 device is withdrawn.
//
// It returns the device without the CPUs that the target puts in a floor, except that held CPUs stay. It returns the
// device unchanged if the device is itself a pool, or if a claim on the device is not prepared yet and still needs
// CPUs.
func yieldToFloors(old offer.Device, target *offer.Offer, usage Usage) offer.Device {
	if !isPool(old) && usage.Allocated[old.Name].UnpreparedCPUs == 0 {
		old.CPUs = old.CPUs.Minus(floorsOf(target.Devices).Minus(usage.held()))
	}
	return old
}

// swapFloors finds pools that merely exchange CPUs with each other, and gives them the target's floors at once.
// Otherwise each pool would wait forever for another pool's CPUs. Such an exchange happens when the pools in the
// NodeConfig are reordered. The slice "earlier" has the published and retiring devices. swapFloors changes that slice
// in place, and returns it.
func swapFloors(earlier []offer.Device, target *offer.Offer) []offer.Device {
	swapping := slices.Clone(earlier)
	for before := -1; before != len(swapping); {
		floors := floorsOf(swapping)
		before = len(swapping)
		swapping = slices.DeleteFunc(swapping, func(old offer.Device) bool {
			wanted := find(target.Devices, old.Name).CPUs
			return !isPool(old) || wanted.Len() < old.CPUs.Len() || !floors.Contains(wanted)
		})
	}
	for i, old := range earlier {
		if isPool(find(swapping, old.Name)) {
			earlier[i].CPUs = find(target.Devices, old.Name).CPUs
		}
	}
	return earlier
}
