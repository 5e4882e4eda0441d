package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/dranuma/dranuma/pkg/spelling"
)

const outOfTime = "the allocator found no fit in the time that it has; use fewer requests, alternatives or constraints"

// Diagnose returns the reasons of [View.Misfits] as one text, which is empty for a
// claim that fits.
func (v View) Diagnose(ctx context.Context, claim *resourceapi.ResourceClaim) string {
	var reasons []string
	for _, misfit := range v.Misfits(ctx, claim) {
		reasons = append(reasons, misfit.String())
	}
	return strings.Join(reasons, ". And ")
}

// Misfits says, in its author's terms, why [View.Allocate] grants a claim nothing.
// It looks for requests that fail alone, then for a constraint that is in the way,
// and otherwise blames the requests together. It returns nil for a claim that fits.
func (v View) Misfits(ctx context.Context, claim *resourceapi.ResourceClaim) []*Misfit {
	devices := v.devices()
	var misfits []*Misfit
	for _, request := range claim.Spec.Devices.Requests {
		if misfit := v.diagnoseRequest(ctx, devices, request); misfit != nil {
			misfit.Request = request.Name
			misfits = append(misfits, misfit)
		}
	}
	if len(misfits) > 0 {
		return misfits
	}
	constraints := claim.Spec.Devices.Constraints
	for n := range len(constraints) + 1 {
		relaxed := claim.DeepCopy()
		relaxed.Spec.Devices.Constraints = constraints[:n]
		switch allocation, err := v.Allocate(ctx, relaxed); {
		case ctx.Err() != nil:
			return []*Misfit{misfitf(CauseRefused, outOfTime)}
		case errors.Is(err, structured.ErrFailedAllocationOnNode):
			return []*Misfit{misfitf(CauseNoDevice, "%v; check the ResourceSlices of the node", err)}
		case err != nil:
			return []*Misfit{misfitf(CauseRefused, "the allocator refuses it: %v", err)}
		case allocation == nil && n == 0 && len(claim.Spec.Devices.Requests) == 1:
			return []*Misfit{misfitf(CauseNoDevice, "the amounts are free, but the allocator takes no device, as when a driver has published only part of its ResourceSlices")}
		case allocation == nil && n == 0:
			return []*Misfit{misfitf(v.Shortage(ctx, relaxed), "each request fits alone, but not all together; %s", describeFree(devices, claim))}
		case allocation == nil:
			return []*Misfit{{Cause: CauseConstraint, Reason: diagnoseConstraint(devices, claim, constraints[n-1])}}
		}
	}
	return nil
}

// Shortage tells, of claims that do not fit, whether they would if all others ended.
func (v View) Shortage(ctx context.Context, claims ...*resourceapi.ResourceClaim) Cause {
	v.Allocated = nil
	if v.Fits(ctx, claims...) || ctx.Err() != nil {
		return CauseNoRoom
	}
	return CauseTooLarge
}

// UnknownClass returns nil if every class of a request exists. One that does not
// fails the claim on any node, even in a spare alternative.
func (v View) UnknownClass(request resourceapi.DeviceRequest) *Misfit {
	for _, option := range Alternatives(request) {
		if _, err := classList(v.Classes).Get(option.DeviceClassName); err != nil {
			return &Misfit{Cause: CauseUnknownClass, Request: request.Name, Reason: v.describeUnknownClass(option.DeviceClassName)}
		}
	}
	return nil
}

// diagnoseRequest returns nil if the request alone could be met.
func (v View) diagnoseRequest(ctx context.Context, devices []device, request resourceapi.DeviceRequest) *Misfit {
	if misfit := v.UnknownClass(request); misfit != nil {
		return misfit
	}
	options := Alternatives(request)
	if request.Exactly != nil {
		return v.diagnoseOption(ctx, devices, options[0])
	}
	var reasons []string
	for _, option := range options {
		misfit := v.diagnoseOption(ctx, devices, option)
		if misfit == nil || misfit.Cause == CauseRefused {
			return misfit
		}
		reasons = append(reasons, fmt.Sprintf("%s (%s)", option.Name, misfit.Reason))
	}
	return misfitf(CauseNoAlternative, "no alternative fits: %s", strings.Join(reasons, ", "))
}

// diagnoseOption narrows the devices down as the allocator does, and names the
// step that leaves too few.
func (v View) diagnoseOption(ctx context.Context, devices []device, option resourceapi.DeviceSubRequest) *Misfit {
	class, err := classList(v.Classes).Get(option.DeviceClassName)
	if err != nil {
		return misfitf(CauseUnknownClass, "%v", err)
	}
	if devices, err = selected(ctx, devices, class.Spec.Selectors...); err != nil {
		return misfitf(CauseRefused, "DeviceClass %s: %v", class.Name, err)
	}
	if len(devices) == 0 {
		return &Misfit{Cause: CauseNoDevice, Reason: v.describeEmptyClass(class.Name)}
	}
	for _, selector := range option.Selectors {
		matching, err := selected(ctx, devices, selector)
		if err != nil {
			return misfitf(CauseRefused, "%v", err)
		}
		if len(matching) == 0 {
			return misfitf(CauseNoDevice, "the selector %s matches none of %s", quoteSelector(selector), listNames(devices))
		}
		devices = matching
	}
	open := keep(devices, func(d device) bool { return d.bar(option) == "" })
	if len(open) == 0 {
		return misfitf(CauseNoDevice, "no new claims are taken by %s, because of the taint %s", listNames(devices), devices[0].bar(option))
	}
	return cmp.Or(v.diagnoseCapacityNames(ctx, open, option), diagnoseAmounts(open, option))
}

func diagnoseConstraint(devices []device, claim *resourceapi.ResourceClaim, constraint resourceapi.DeviceConstraint) string {
	attribute, relation := constraint.MatchAttribute, "the same"
	if attribute == nil {
		attribute, relation = constraint.DistinctAttribute, "different values of"
	}
	known := sets.New[string]()
	for _, d := range devices {
		for name := range d.Attributes {
			if !strings.Contains(string(name), "/") {
				name = resourceapi.QualifiedName(d.driver) + "/" + name
			}
			known.Insert(string(name))
		}
	}
	if known.Has(string(*attribute)) {
		return fmt.Sprintf("the requests fit, but not on devices with %s %s, as a constraint demands; %s", relation, *attribute, describeFree(devices, claim))
	}
	fix := "the attributes are " + strings.Join(sets.List(known), ", ")
	if meant, ok := spelling.Closest(string(*attribute), sets.List(known)); ok {
		fix = "did you mean " + meant + "?"
	}
	return fmt.Sprintf("a constraint names the attribute %s, which no device has; %s", *attribute, fix)
}

// Alternatives returns the ways to meet a request, of which "exactly" is one.
func Alternatives(request resourceapi.DeviceRequest) []resourceapi.DeviceSubRequest {
	e := request.Exactly
	if e == nil {
		return request.FirstAvailable
	}
	return []resourceapi.DeviceSubRequest{{
		Name: request.Name, DeviceClassName: e.DeviceClassName, Selectors: e.Selectors, AllocationMode: e.AllocationMode,
		Count: e.Count, Tolerations: e.Tolerations, Capacity: e.Capacity, DerivedAttributes: e.DerivedAttributes,
	}}
}

// capacityNames returns the capacities that an option asks for, in order.
func capacityNames(option resourceapi.DeviceSubRequest) []resourceapi.QualifiedName {
	if option.Capacity == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(option.Capacity.Requests))
}
