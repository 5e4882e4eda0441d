package simulate

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// device is a device of a ResourceSlice, together with how much of it is already allocated to claims.
type device struct {
	resourceapi.Device
	driver   string
	consumed structured.ConsumedCapacity
	// taken means that the device cannot be shared, and is allocated to a claim.
	taken bool
}

// devices returns the devices of all the node's ResourceSlices, including those of other drivers.
func (v View) devices() (all []device) {
	state := v.state()
	for _, slice := range v.Slices {
		for _, d := range slice.Spec.Devices {
			id := structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, d.Name)
			consumed, taken := state.AggregatedCapacity[id], state.AllocatedDevices.Has(id)
			all = append(all, device{Device: d, driver: slice.Spec.Driver, consumed: consumed, taken: taken})
		}
	}
	return all
}

// emptied returns copies of the devices with nothing allocated from them.
func emptied(devices []device) []device {
	devices = slices.Clone(devices)
	for i := range devices {
		devices[i].consumed, devices[i].taken = nil, false
	}
	return devices
}

// tier returns the device's tier, or "" if the device belongs to another driver.
func (d device) tier() v1alpha1.Tier {
	if d.driver != v1alpha1.DriverName {
		return ""
	}
	return v1alpha1.Tier(ptr.Deref(d.Attributes[v1alpha1.AttributeTier].StringValue, ""))
}

// free returns the unallocated amount of a capacity, which is 0 if the device has no such capacity.
func (d device) free(name resourceapi.QualifiedName) *resource.Quantity {
	free := d.Capacity[name].Value.DeepCopy()
	if used := d.consumed[name]; used != nil {
		free.Sub(*used)
	}
	if d.taken || free.Sign() < 0 {
		free.Set(0)
	}
	return &free
}

// charge returns how much of the named capacity a request would consume: the requested amount, rounded up to the step
// of the capacity's request policy.
func (d device) charge(name resourceapi.QualifiedName, amount resource.Quantity) *resource.Quantity {
	policy := d.Capacity[name].RequestPolicy
	hasStep := policy != nil && policy.ValidRange != nil && policy.ValidRange.Step != nil
	if !hasStep || policy.ValidRange.Step.IsZero() {
		return &amount
	}
	step := policy.ValidRange.Step
	if step.CmpInt64(step.Value()) != 0 {
		return resource.NewMilliQuantity(roundUp(amount.MilliValue(), step.MilliValue()), step.Format)
	}
	return resource.NewQuantity(roundUp(amount.Value(), step.Value()), step.Format)
}

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// hasFree reports whether enough of the named capacity is unallocated to meet a request for the given amount.
func (d device) hasFree(name resourceapi.QualifiedName, amount resource.Quantity) bool {
	_, has := d.Capacity[name]
	return has && d.free(name).Cmp(*d.charge(name, amount)) >= 0
}

// untoleratedTaint returns the key of the device's first taint that the request does not tolerate, or "" if there is
// none. Taints with the effect None do not count.
func (d device) untoleratedTaint(request resourceapi.DeviceSubRequest) string {
	for _, taint := range d.Taints {
		tolerates := func(t resourceapi.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }
		if taint.Effect != resourceapi.DeviceTaintEffectNone && !slices.ContainsFunc(request.Tolerations, tolerates) {
			return taint.Key
		}
	}
	return ""
}

// selected returns the devices that satisfy every selector. An error means that a selector does not compile, or that
// its evaluation fails on one of the devices.
func selected(ctx context.Context, devices []device, selectors ...resourceapi.DeviceSelector) ([]device, error) {
	for _, selector := range selectors {
		if selector.CEL == nil {
			continue
		}
		expression := expressions.GetOrCompile(selector.CEL.Expression)
		if expression.Error != nil {
			return nil, expression.Error
		}
		var kept []device
		for _, d := range devices {
			matches, _, err := expression.DeviceMatches(ctx, cel.Device{
				Driver: d.driver, Attributes: d.Attributes, Capacity: d.Capacity,
				AllowMultipleAllocations: d.AllowMultipleAllocations,
			})
			if err != nil {
				return nil, fmt.Errorf("the selector %s fails on %s: %w", quoteSelector(selector), d.Name, err)
			}
			if matches {
				kept = append(kept, d)
			}
		}
		devices = kept
	}
	return devices, nil
}

// keep returns a new list of the devices for which the given function returns true.
func keep(devices []device, wanted func(device) bool) []device {
	return slices.DeleteFunc(slices.Clone(devices), func(d device) bool { return !wanted(d) })
}
