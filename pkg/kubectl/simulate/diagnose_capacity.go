package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/machine/cpumap"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// diagnoseCapacities returns a [Misfit] if the given request asks for a capacity that none of the devices publishes,
// and otherwise nil. There must be at least one device.
func (v View) diagnoseCapacities(ctx context.Context, devices []device, option resourceapi.DeviceSubRequest) *Misfit {
	offered := sets.New[string]()
	for _, d := range devices {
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
		if devices[0].driver != v1alpha1.DriverName {
			return &Misfit{Cause: CauseNoCapacity, Reason: reason}
		}
		if meant, ok := decode.Capacity(string(name)); ok && meant != string(name) {
			return misfitf(CauseMisspeltCapacity, "there is no capacity %q; write %s", name, meant)
		}
		if other := v.classWith(ctx, name); other != "" && other != option.DeviceClassName {
			return misfitf(CauseNoCapacity, "%s; ask for it in a request of class %s", reason, other)
		}
		if size, ok := decode.PageSize(string(name)); ok {
			return misfitf(CauseNoHugepagePool, "%s; provision %s pages under hugepages in the NodeConfig, or at boot; "+
				"pages that pods without claims use are not offered", reason, size)
		}
		return &Misfit{Cause: CauseNoCapacity, Reason: reason}
	}
	return nil
}

// classWith returns the name of the first DeviceClass that selects a device with the named capacity, or "" if none
// does.
func (v View) classWith(ctx context.Context, name resourceapi.QualifiedName) string {
	having := keep(v.devices(), func(d device) bool { _, has := d.Capacity[name]; return has })
	for _, class := range v.Classes {
		if devices, err := selected(ctx, having, class.Spec.Selectors...); err == nil && len(devices) > 0 {
			return class.Name
		}
	}
	return ""
}

// diagnoseAmounts returns a [Misfit] if too few of the candidate devices have room for the amounts that the given
// request asks for, and otherwise nil. A request can fall short of several capacities. The Misfit then prefers to name
// a capacity of which even an empty device has too little, since ending other claims would not help with that one.
func diagnoseAmounts(candidates []device, option resourceapi.DeviceSubRequest) *Misfit {
	names, count := capacityNames(option), int(option.Count)
	if option.AllocationMode == resourceapi.DeviceAllocationModeAll {
		count = len(candidates)
	}
	serves := func(d device) bool {
		lacks := func(name resourceapi.QualifiedName) bool { return !d.hasFree(name, option.Capacity.Requests[name]) }
		return !d.taken && !slices.ContainsFunc(names, lacks)
	}
	if len(keep(candidates, serves)) >= count {
		return nil
	}
	cause, judged := CauseNoRoom, candidates
	if empty := emptied(candidates); len(keep(empty, serves)) < count {
		cause, judged = CauseTooLarge, empty
	}
	unit, needs, free := unitOf(candidates[0]), describeNeeds(option), listFree(candidates, names)
	switch taken := keep(judged, func(d device) bool { return d.taken }); {
	case len(candidates) < count:
		return misfitf(cause, "needs %d %ss, and can choose from %d: %s", count, unit, len(candidates), listNames(candidates))
	case len(candidates)-len(taken) < count:
		return misfitf(cause, "too few %ss are free; other claims have %s", unit, listNames(taken))
	case count > 1:
		return misfitf(cause, "needs %s on each of %d %ss; %s", needs, count, unit, free)
	}
	for _, name := range names {
		amount := option.Capacity.Requests[name]
		if !slices.ContainsFunc(judged, func(d device) bool { return d.hasFree(name, amount) }) {
			return diagnoseShortfall(candidates, name, amount)
		}
	}
	return misfitf(cause, "needs %s on one %s, and none has all of that; %s", needs, unit, free)
}

// diagnoseShortfall returns the [Misfit], with its [Shortfall], for a request that asks for more of the named capacity
// than any of the candidates has free.
func diagnoseShortfall(candidates []device, name resourceapi.QualifiedName, amount resource.Quantity) *Misfit {
	best := slices.MaxFunc(candidates, func(a, b device) int { return a.free(name).Cmp(*b.free(name)) })
	s := &Shortfall{Capacity: name, Tier: best.tier(), Unit: unitOf(best), MostFree: *best.free(name)}
	charge, rounding := best.charge(name, amount), ""
	if charge.Cmp(amount) != 0 {
		rounding = fmt.Sprintf(" (rounded up to %s)", charge)
	}
	s.Need = describeAmount(name, &amount) + rounding + " on one " + s.Unit
	for _, d := range candidates {
		s.AllFree.Add(*d.free(name))
		if size := d.Capacity[name].Value; size.Cmp(s.Largest) > 0 {
			s.Largest = size
		}
	}
	cause := CauseNoRoom
	if s.Largest.Cmp(*charge) < 0 {
		cause = CauseTooLarge
	} else if s.AllFree.Cmp(*charge) >= 0 {
		cause = CauseFragmented
	}
	return &Misfit{Cause: cause, Shortfall: s, Reason: s.Describe(best.Name)}
}

// unitOf returns the noun that messages use for a device. That is "NUMA node" or "L3 cache" for a device of this
// driver, and "device" for a device of another driver.
func unitOf(d device) string {
	switch d.tier() {
	case "":
		return "device"
	case v1alpha1.TierL3:
		return "L3 cache"
	}
	return "NUMA node"
}

// hintAtIsolatedCPUs extends the message about a request for CPUs that none of the candidates has room for. If the node
// has free isolated CPUs, which are not among the candidates, the message names them and says how to claim them.
func (v View) hintAtIsolatedCPUs(misfit *Misfit, candidates []device) {
	s := misfit.Shortfall
	isOrdinary := func(d device) bool { return d.tier() == v1alpha1.TierDedicated || d.tier() == v1alpha1.TierL3 }
	if len(keep(candidates, isOrdinary)) < len(candidates) || s != nil && s.Capacity != v1alpha1.CapacityCPU {
		return
	}
	var isolated mask.Set
	for _, d := range v.devices() {
		if d.tier() == v1alpha1.TierIsolated && d.free(v1alpha1.CapacityCPU).Sign() > 0 {
			// A device lacks the list if that is too long for an attribute.
			cpus, _ := cpumap.ParseList(ptr.Deref(d.Attributes[v1alpha1.AttributeCPUList].StringValue, ""))
			isolated = isolated.Union(cpus)
		}
	}
	if isolated.IsZero() {
		return
	}
	hint := fmt.Sprintf("; CPUs %s are isolated by isolcpus: to claim them, use the class %s, or give the pod the "+
		"annotation %s: %[2]s", isolated, deviceclass.Isolated, v1alpha1.AnnotationClass)
	if misfit.Reason += hint; s != nil {
		s.Hint = hint
	}
}
