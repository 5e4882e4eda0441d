package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/spelling"
)

const outOfTime = "the allocator found no fit in the time that it has; use fewer requests, alternatives or constraints"

// Diagnose says, in its author's terms, why [View.Allocate] grants a claim
// nothing. It looks for a request that fails alone, then for a constraint that is
// in the way, and otherwise blames the requests together. It returns "" for a claim
// that fits.
func (v View) Diagnose(ctx context.Context, claim *resourceapi.ResourceClaim) string {
	devices := v.devices()
	var reasons []string
	for _, request := range claim.Spec.Devices.Requests {
		if reason := v.diagnoseRequest(ctx, devices, request); reason != "" {
			reasons = append(reasons, "request "+request.Name+": "+reason)
		}
	}
	if len(reasons) > 0 {
		return strings.Join(reasons, ". And ")
	}
	constraints := claim.Spec.Devices.Constraints
	for n := range len(constraints) + 1 {
		relaxed := claim.DeepCopy()
		relaxed.Spec.Devices.Constraints = constraints[:n]
		switch allocation, err := v.Allocate(ctx, relaxed); {
		case ctx.Err() != nil:
			return outOfTime
		case err != nil:
			return "the allocator refuses it: " + err.Error()
		case allocation == nil && n == 0:
			return "each request fits alone, but not all together; " + describeFree(devices, claim)
		case allocation == nil:
			return diagnoseConstraint(devices, claim, constraints[n-1])
		}
	}
	return ""
}

// diagnoseRequest returns "" if the request alone could be met.
func (v View) diagnoseRequest(ctx context.Context, devices []device, request resourceapi.DeviceRequest) string {
	options := alternatives(request)
	// A class that does not exist fails the claim, even in a spare alternative.
	for _, option := range options {
		if _, err := classList(v.Classes).Get(option.DeviceClassName); err != nil {
			return v.describeUnknownClass(option.DeviceClassName)
		}
	}
	if request.Exactly != nil {
		return v.diagnoseOption(ctx, devices, options[0])
	}
	var reasons []string
	for _, option := range options {
		reason := v.diagnoseOption(ctx, devices, option)
		if reason == "" {
			return ""
		}
		reasons = append(reasons, fmt.Sprintf("%s (%s)", option.Name, reason))
	}
	return "no alternative fits: " + strings.Join(reasons, ", ")
}

// diagnoseOption narrows the devices down as the allocator does, and names the
// step that leaves too few.
func (v View) diagnoseOption(ctx context.Context, devices []device, option resourceapi.DeviceSubRequest) string {
	class, err := classList(v.Classes).Get(option.DeviceClassName)
	if err != nil {
		return err.Error()
	}
	if devices, err = selected(ctx, devices, class.Spec.Selectors...); err != nil {
		return fmt.Sprintf("DeviceClass %s: %v", class.Name, err)
	}
	if len(devices) == 0 {
		return describeEmptyClass(class.Name)
	}
	for _, selector := range option.Selectors {
		matching, err := selected(ctx, devices, selector)
		if err != nil {
			return err.Error()
		}
		if len(matching) == 0 {
			return fmt.Sprintf("the selector %s matches none of %s", quoteSelector(selector), listNames(devices))
		}
		devices = matching
	}
	open := keep(devices, func(d device) bool { return !d.barredTo(option) })
	if len(open) == 0 {
		return fmt.Sprintf("no new claims are taken by %s, because of the taint %s", listNames(devices), devices[0].Taints[0].Key)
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

// alternatives returns the ways to meet a request, of which "exactly" is one.
func alternatives(request resourceapi.DeviceRequest) []resourceapi.DeviceSubRequest {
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
