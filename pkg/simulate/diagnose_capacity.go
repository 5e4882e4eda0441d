package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/spelling"
)

// diagnoseCapacityNames looks for a capacity that none of the candidates has.
func (v View) diagnoseCapacityNames(ctx context.Context, candidates []device, option resourceapi.DeviceSubRequest) string {
	offered := sets.New[string]()
	for _, d := range candidates {
		for name := range d.Capacity {
			offered.Insert(string(name))
		}
	}
	for _, name := range capacityNames(option) {
		if offered.Has(string(name)) {
			continue
		}
		if meant, ok := spelling.Capacity(string(name)); ok && meant != string(name) {
			return fmt.Sprintf("there is no capacity %q; write %s", name, meant)
		}
		reason := fmt.Sprintf("class %s has no %s here, only %s", option.DeviceClassName, name, strings.Join(sets.List(offered), ", "))
		if other := v.classWith(ctx, name); other != "" && other != option.DeviceClassName {
			return fmt.Sprintf("%s; ask for it in a request of class %s", reason, other)
		}
		if size, ok := spelling.PageSize(string(name)); ok {
			return fmt.Sprintf("%s; provision %s pages under hugepages in the NodeConfig, or at boot", reason, size)
		}
		return reason
	}
	return ""
}

// classWith returns the first class with a device that has a capacity, or "".
func (v View) classWith(ctx context.Context, name resourceapi.QualifiedName) string {
	having := keep(v.devices(), func(d device) bool { _, has := d.Capacity[name]; return has })
	for _, class := range v.Classes {
		if devices, err := selected(ctx, having, class.Spec.Selectors...); err == nil && len(devices) > 0 {
			return class.Name
		}
	}
	return ""
}

// diagnoseAmounts returns "" if enough of the candidates have the amounts left.
func diagnoseAmounts(candidates []device, option resourceapi.DeviceSubRequest) string {
	names := capacityNames(option)
	roomy := keep(candidates, func(d device) bool {
		return !slices.ContainsFunc(names, func(name resourceapi.QualifiedName) bool { return !d.holds(name, option.Capacity.Requests[name]) })
	})
	count := option.Count
	if option.AllocationMode == resourceapi.DeviceAllocationModeAll {
		count = int64(len(candidates))
	}
	unit := unitOf(candidates[0])
	switch {
	case int64(len(roomy)) >= count:
		return ""
	case int64(len(candidates)) < count:
		return fmt.Sprintf("needs %d %ss, and can choose from %d: %s", count, unit, len(candidates), listNames(candidates))
	case count > 1:
		return fmt.Sprintf("needs %s on each of %d %ss; %s", describeNeeds(option), count, unit, listFree(candidates, names))
	}
	for _, name := range names {
		amount := option.Capacity.Requests[name]
		best := slices.MaxFunc(candidates, func(a, b device) int { return a.free(name).Cmp(*b.free(name)) })
		if !slices.ContainsFunc(candidates, func(d device) bool { return d.holds(name, amount) }) {
			return fmt.Sprintf("needs %s%s on one %s; the most free is %s, on %s", describeAmount(name, &amount), describeRounding(best, name, amount), unit, best.free(name), best.Name)
		}
	}
	return fmt.Sprintf("needs %s on one %s, and none has all of that; %s", describeNeeds(option), unit, listFree(candidates, names))
}

// unitOf returns the part of a machine that a device stands for.
func unitOf(d device) string {
	switch tier := d.Attributes[v1alpha1.AttributeTier].StringValue; {
	case d.driver != v1alpha1.DriverName || tier == nil:
		return "device"
	case v1alpha1.Tier(*tier) == v1alpha1.TierL3:
		return "L3 cache"
	}
	return "NUMA node"
}

func describeRounding(d device, name resourceapi.QualifiedName, amount resource.Quantity) string {
	if charge := d.charge(name, amount); charge.Cmp(amount) != 0 {
		return fmt.Sprintf(" (rounded up to %s)", charge)
	}
	return ""
}
