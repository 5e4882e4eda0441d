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
func (v View) diagnoseCapacityNames(ctx context.Context, candidates []device, option resourceapi.DeviceSubRequest) *Misfit {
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
			return misfitf(CauseMisspeltCapacity, "there is no capacity %q; write %s", name, meant)
		}
		reason := fmt.Sprintf("class %s has no %s here, only %s", option.DeviceClassName, name, strings.Join(sets.List(offered), ", "))
		if other := v.classWith(ctx, name); other != "" && other != option.DeviceClassName {
			return misfitf(CauseNoCapacity, "%s; ask for it in a request of class %s", reason, other)
		}
		if size, ok := spelling.PageSize(string(name)); ok {
			return misfitf(CauseNoHugepagePool, "%s; provision %s pages under hugepages in the NodeConfig, or at boot", reason, size)
		}
		return &Misfit{Cause: CauseNoCapacity, Reason: reason}
	}
	return nil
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

// diagnoseAmounts returns nil if enough of the candidates have the amounts left.
func diagnoseAmounts(candidates []device, option resourceapi.DeviceSubRequest) *Misfit {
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
		return nil
	case int64(len(candidates)) < count:
		return misfitf(CauseTooLarge, "needs %d %ss, and can choose from %d: %s", count, unit, len(candidates), listNames(candidates))
	case count > 1:
		return misfitf(CauseNoRoom, "needs %s on each of %d %ss; %s", describeNeeds(option), count, unit, listFree(candidates, names))
	}
	for _, name := range names {
		amount := option.Capacity.Requests[name]
		if !slices.ContainsFunc(candidates, func(d device) bool { return d.holds(name, amount) }) {
			return diagnoseShortfall(candidates, name, amount)
		}
	}
	return misfitf(CauseNoRoom, "needs %s on one %s, and none has all of that; %s", describeNeeds(option), unit, listFree(candidates, names))
}

// diagnoseShortfall measures an amount that no candidate has left.
func diagnoseShortfall(candidates []device, name resourceapi.QualifiedName, amount resource.Quantity) *Misfit {
	best := slices.MaxFunc(candidates, func(a, b device) int { return a.free(name).Cmp(*b.free(name)) })
	s := &Shortfall{Capacity: name, Unit: unitOf(best), MostFree: *best.free(name)}
	s.Need = fmt.Sprintf("%s%s on one %s", describeAmount(name, &amount), describeRounding(best, name, amount), s.Unit)
	for _, d := range candidates {
		s.AllFree.Add(*d.free(name))
		if size := d.Capacity[name].Value; size.Cmp(s.Largest) > 0 {
			s.Largest = size
		}
	}
	cause := CauseNoRoom
	if charge := best.charge(name, amount); s.Largest.Cmp(*charge) < 0 {
		cause = CauseTooLarge
	} else if s.AllFree.Cmp(*charge) >= 0 {
		cause = CauseFragmented
	}
	return &Misfit{Cause: cause, Shortfall: s, Reason: fmt.Sprintf("needs %s; the most free is %s, on %s", s.Need, &s.MostFree, best.Name)}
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
