package transition

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/mask"
)

func isPool(d allocatable.Device) bool { return d.Tier == v1alpha1.TierShared }

func floorsOf(devices []allocatable.Device) (cpus mask.Set) {
	for i := range devices {
		if isPool(devices[i]) {
			cpus = cpus.Union(devices[i].CPUs)
		}
	}
	return cpus
}

// cedeFloors lets pools have the free CPUs of an exclusive device that is no longer
// published, as happens to an L3 cache that floors take all of.
func cedeFloors(old allocatable.Device, target *allocatable.Offer, usage Usage) allocatable.Device {
	if !isPool(old) && usage.Allocated[old.Name].UnpreparedCPUs == 0 {
		old.CPUs = old.CPUs.Minus(floorsOf(target.Devices).Minus(usage.held()))
	}
	return old
}

// swapFloors moves the pools that only trade CPUs with each other, as they do when
// the configuration lists them in another order. Each would wait for the other.
func swapFloors(earlier []allocatable.Device, target *allocatable.Offer) []allocatable.Device {
	traders := slices.Clone(earlier)
	for before := -1; before != len(traders); {
		theirs := floorsOf(traders)
		before = len(traders)
		traders = slices.DeleteFunc(traders, func(old allocatable.Device) bool {
			wanted := find(target.Devices, old.Name).CPUs
			return !isPool(old) || wanted.Len() < old.CPUs.Len() || !theirs.Contains(wanted)
		})
	}
	for i, old := range earlier {
		if isPool(find(traders, old.Name)) {
			earlier[i].CPUs = find(target.Devices, old.Name).CPUs
		}
	}
	return earlier
}
