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

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

const outOfTime = "the allocator found no fit in the time that it has; use fewer requests, alternatives or constraints"

// Misfits says why a pod's claims do not fit the node, in messages for their author. If there are several claims,
// Misfits tries each alone to find the ones to blame.
//
// Call Misfits only after [View.Allocate] or [View.Fits] has rejected the claims. Pass that call's error, even if it is
// nil, because Misfits does not repeat the call.
func (v View) Misfits(ctx context.Context, claims []*resourceapi.ResourceClaim, searchErr error) (found []*Misfit) {
	var fitAlone []string
	for _, claim := range claims {
		fits, err := false, searchErr
		if len(claims) > 1 {
			fits, err = v.Fits(ctx, claim)
		}
		if fits {
			fitAlone = append(fitAlone, claim.Name)
			continue
		}
		for _, misfit := range v.claimMisfits(ctx, claim, err) {
			misfit.Claim, found = claim.Name, append(found, misfit)
		}
	}
	if len(found) > 0 {
		return found
	}
	const notTogether = "the claims %s each fit alone, but not together"
	return []*Misfit{misfitf(v.Shortage(ctx, claims...), notTogether, shortList.Join(fitAlone))}
}

// claimMisfits takes a claim that does not fit, and the allocator's error. It returns a [Misfit] for each request that
// would fail even without the claim's other requests. If there is no such request, it returns one for the whole claim.
func (v View) claimMisfits(ctx context.Context, claim *resourceapi.ResourceClaim, searchErr error) (misfits []*Misfit) {
	devices := v.devices()
	for _, request := range claim.Spec.Devices.Requests {
		if misfit := v.diagnoseRequest(ctx, devices, request); misfit != nil {
			misfit.Request = request.Name
			misfits = append(misfits, misfit)
		}
	}
	if len(misfits) > 0 {
		return misfits
	}
	return []*Misfit{v.diagnoseClaim(ctx, claim, searchErr)}
}

// diagnoseClaim explains why the allocator rejected a claim although each of its requests could be met alone. err is
// the allocator's error, if any. To find the constraint to blame, diagnoseClaim removes the claim's constraints, and
// adds them back one by one until the claim no longer fits.
func (v View) diagnoseClaim(ctx context.Context, claim *resourceapi.ResourceClaim, err error) *Misfit {
	relaxed := claim.DeepCopy()
	relaxed.Spec.Devices.Constraints = nil
	var lastAdded *resourceapi.DeviceConstraint
	for _, constraint := range claim.Spec.Devices.Constraints {
		if fits, relaxedErr := v.Fits(ctx, relaxed); !fits {
			err = relaxedErr
			break
		}
		relaxed.Spec.Devices.Constraints = append(relaxed.Spec.Devices.Constraints, constraint)
		lastAdded = &constraint
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
		return misfitf(CauseRefused, outOfTime)
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return misfitf(CauseNoDevice, "%v; check the ResourceSlices of the node", err)
	case err != nil:
		return misfitf(CauseRefused, "the allocator refuses it: %v", err)
	case lastAdded != nil:
		return diagnoseConstraint(v.devices(), claim, lastAdded)
	case len(claim.Spec.Devices.Requests) == 1:
		return misfitf(CauseNoDevice, "the amounts are free, but the allocator takes no device, "+
			"as when a driver has published only part of its ResourceSlices")
	}
	free := describeFree(v.devices(), claim)
	return misfitf(v.Shortage(ctx, relaxed), "each request fits alone, but not all together; %s", free)
}

// Shortage takes claims that do not fit the node together, and says whether they would fit if the claims already on the
// node ended. It returns [CauseTooLarge] if they would not. If they would, or if ctx ends first, it returns
// [CauseNoRoom].
func (v View) Shortage(ctx context.Context, claims ...*resourceapi.ResourceClaim) Cause {
	v.Allocated = nil
	if fits, _ := v.Fits(ctx, claims...); fits || ctx.Err() != nil {
		return CauseNoRoom
	}
	return CauseTooLarge
}

// UnknownClass returns a [Misfit] if a request names a DeviceClass that does not exist, and otherwise nil. The
// scheduler rejects a claim with such a request on every node. It does so even if the unknown class is in one entry of
// firstAvailable, and another entry would fit.
func (v View) UnknownClass(request resourceapi.DeviceRequest) *Misfit {
	for _, option := range deviceclass.Options(request) {
		if class := option.DeviceClassName; v.class(class) == nil {
			return &Misfit{Cause: CauseUnknownClass, Request: request.Name, Reason: v.describeUnknownClass(class)}
		}
	}
	return nil
}

// diagnoseRequest says why a request cannot be met, ignoring the claim's other requests. It returns nil if the request
// can be met.
func (v View) diagnoseRequest(ctx context.Context, devices []device, request resourceapi.DeviceRequest) *Misfit {
	if misfit := v.UnknownClass(request); misfit != nil {
		return misfit
	}
	var reasons []string
	for _, option := range deviceclass.Options(request) {
		misfit := v.diagnoseOption(ctx, devices, option)
		if request.Exactly != nil || misfit == nil || misfit.Cause == CauseRefused {
			return misfit
		}
		reasons = append(reasons, fmt.Sprintf("%s (%s)", option.Name, misfit.Reason))
	}
	return misfitf(CauseNoAlternative, "no alternative fits: %s", strings.Join(reasons, ", "))
}

// diagnoseOption says why an option cannot be met, or returns nil if it can. An option is a request's "exactly", or one
// entry of its "firstAvailable"; the option's DeviceClass must exist. The devices are filtered as in the allocator, by
// class, selectors, taints and capacity, and the result describes the first filter that leaves too few.
func (v View) diagnoseOption(ctx context.Context, devices []device, option resourceapi.DeviceSubRequest) *Misfit {
	class := v.class(option.DeviceClassName)
	devices, err := selected(ctx, devices, class.Spec.Selectors...)
	if err != nil {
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
			return misfitf(CauseNoDevice, "the selector %s matches none of %s%s",
				quoteSelector(selector), listNames(devices), v.resourceHint(selector))
		}
		devices = matching
	}
	tolerated := keep(devices, func(d device) bool { return d.untoleratedTaint(option) == "" })
	if len(tolerated) == 0 {
		taint := devices[0].untoleratedTaint(option)
		return misfitf(CauseNoDevice, "no new claims are taken by %s, because of the taint %s", listNames(devices), taint)
	}
	misfit := cmp.Or(v.diagnoseCapacities(ctx, tolerated, option), diagnoseAmounts(tolerated, option))
	if misfit != nil && slices.Contains(capacityNames(option), v1alpha1.CapacityCPU) {
		v.hintAtIsolatedCPUs(misfit, tolerated)
	}
	return misfit
}

// resourceHint returns a clause that says why a selector for a device plugin's resource matches nothing. It returns ""
// for any other selector.
func (v View) resourceHint(selector resourceapi.DeviceSelector) string {
	switch domain := strings.TrimSuffix(v1alpha1.AttributeResourcePrefix, "/"); {
	case selector.CEL == nil || !strings.Contains(selector.CEL.Expression, domain):
		return ""
	case v.Live:
		return ", because no device plugin has healthy devices of that resource on their NUMA nodes"
	}
	return ", because a simulated machine has no device plugins"
}

// diagnoseConstraint returns the [Misfit] for a constraint that keeps a claim from fitting. If no device has the
// constraint's attribute, the message says so. Otherwise the message says that the requests do not fit on devices with
// the same value of the attribute (matchAttribute), or with different values (distinctAttribute).
func diagnoseConstraint(devices []device, claim *resourceapi.ResourceClaim, c *resourceapi.DeviceConstraint) *Misfit {
	attribute, relation := c.MatchAttribute, "the same"
	if attribute == nil {
		attribute, relation = c.DistinctAttribute, "different values of"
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
		return misfitf(CauseConstraint, "the requests fit, but not on devices with %s %s, as a constraint demands; %s",
			relation, *attribute, describeFree(devices, claim))
	}
	fix := "the attributes are " + strings.Join(sets.List(known), ", ")
	if meant, ok := decode.Closest(string(*attribute), sets.List(known)); ok {
		fix = "did you mean " + meant + "?"
	}
	return misfitf(CauseConstraint, "a constraint names the attribute %s, which no device has; %s", *attribute, fix)
}

// capacityNames returns the sorted names of the capacities that a request asks for, such as "cpu" and "memory".
func capacityNames(option resourceapi.DeviceSubRequest) []resourceapi.QualifiedName {
	if option.Capacity == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(option.Capacity.Requests))
}
