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
		reason := fmt.Sprintf("class %s has no %s here", option.DeviceClassName, name)
		if len(offered) > 0 {
			reason += ", only " + strings.Join(sets.List(offered), ", ")
		}
		if candidates[0].driver != v1alpha1.DriverName {
			return &Misfit{Cause: CauseNoCapacity, Reason: reason}
		}
		if meant, ok := spelling.Capacity(string(name)); ok && meant != string(name) {
			return misfitf(CauseMisspeltCapacity, "there is no capacity %q; write %s", name, meant)
		}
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

// diagnoseAmounts returns nil if enough of the candidates have the amounts left. It
// blames what even empty devices could not give before what other claims have taken.
func diagnoseAmounts(candidates []device, option resourceapi.DeviceSubRequest) *Misfit {
	names, count := capacityNames(option), int(option.Count)
	if option.AllocationMode == resourceapi.DeviceAllocationModeAll {
		count = len(candidates)
	}
	serves := func(d device) bool {
		return !d.taken && !slices.ContainsFunc(names, func(name resourceapi.QualifiedName) bool { return !d.holds(name, option.Capacity.Requests[name]) })
	}
	if len(keep(candidates, serves)) >= count {
		return nil
	}
	cause, judged := CauseNoRoom, candidates
	if empty := emptied(candidates); len(keep(empty, serves)) < count {
		cause, judged = CauseTooLarge, empty
	}
	unit := unitOf(candidates[0])
	switch taken := keep(judged, func(d device) bool { return d.taken }); {
	case len(candidates) < count:
		return misfitf(cause, "needs %d %ss, and can choose from %d: %s", count, unit, len(candidates), listNames(candidates))
	case len(candidates)-len(taken) < count:
		return misfitf(cause, "too few %ss are free; other claims have %s", unit, listNames(taken))
	case count > 1:
		return misfitf(cause, "needs %s on each of %d %ss; %s", describeNeeds(option), count, unit, listFree(candidates, names))
	}
	for _, name := range names {
		amount := option.Capacity.Requests[name]
		if !slices.ContainsFunc(judged, func(d device) bool { return d.holds(name, amount) }) {
			return diagnoseShortfall(candidates, name, amount)
		}
	}
	return misfitf(cause, "needs %s on one %s, and none has all of that; %s", describeNeeds(option), unit, listFree(candidates, names))
}

// diagnoseShortfall measures an amount that no candidate has left.
func diagnoseShortfall(candidates []device, name resourceapi.QualifiedName, amount resource.Quantity) *Misfit {
	best := slices.MaxFunc(candidates, func(a, b device) int { return a.free(name).Cmp(*b.free(name)) })
	s := &Shortfall{Capacity: name, Tier: best.tier(), Unit: unitOf(best), MostFree: *best.free(name)}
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
	switch d.tier() {
	case "":
		return "device"
	case v1alpha1.TierL3:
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
