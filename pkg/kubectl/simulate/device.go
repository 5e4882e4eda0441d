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

// device is a published device with what is allocated from it.
type device struct {
	resourceapi.Device
	driver   string
	consumed structured.ConsumedCapacity
	// taken means that one claim has the whole device.
	taken bool
}

func (v View) devices() []device {
	var all []device
	state := v.state()
	for _, slice := range v.Slices {
		for _, d := range slice.Spec.Devices {
			id := structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, d.Name)
			all = append(all, device{Device: d, driver: slice.Spec.Driver, consumed: state.AggregatedCapacity[id], taken: state.AllocatedDevices.Has(id)})
		}
	}
	return all
}

// emptied returns the devices as they would be without any claim.
func emptied(devices []device) []device {
	devices = slices.Clone(devices)
	for i := range devices {
		devices[i].consumed, devices[i].taken = nil, false
	}
	return devices
}

// tier is empty for another driver's device.
func (d device) tier() v1alpha1.Tier {
	if d.driver != v1alpha1.DriverName {
		return ""
	}
	return v1alpha1.Tier(ptr.Deref(d.Attributes[v1alpha1.AttributeTier].StringValue, ""))
}

// free returns what is left of a capacity, which is 0 if the device lacks it.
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

// charge returns an amount after the device's rounding.
func (d device) charge(name resourceapi.QualifiedName, amount resource.Quantity) *resource.Quantity {
	policy := d.Capacity[name].RequestPolicy
	if policy == nil || policy.ValidRange == nil || policy.ValidRange.Step == nil || policy.ValidRange.Step.IsZero() {
		return &amount
	}
	step := policy.ValidRange.Step
	if step.CmpInt64(step.Value()) != 0 {
		return resource.NewMilliQuantity(roundUp(amount.MilliValue(), step.MilliValue()), step.Format)
	}
	return resource.NewQuantity(roundUp(amount.Value(), step.Value()), step.Format)
}

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// holds reports whether the device has an amount left.
func (d device) holds(name resourceapi.QualifiedName, amount resource.Quantity) bool {
	_, has := d.Capacity[name]
	return has && d.free(name).Cmp(*d.charge(name, amount)) >= 0
}

// bar returns the key of a taint that the request cannot bear, or "".
func (d device) bar(request resourceapi.DeviceSubRequest) string {
	for _, taint := range d.Taints {
		if taint.Effect != resourceapi.DeviceTaintEffectNone && !slices.ContainsFunc(request.Tolerations, func(t resourceapi.DeviceToleration) bool {
			return resourceclaim.ToleratesTaint(t, taint)
		}) {
			return taint.Key
		}
	}
	return ""
}

// selected returns the devices that satisfy every selector.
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
				Driver: d.driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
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

// keep returns a new list of the devices for which wanted is true.
func keep(devices []device, wanted func(device) bool) []device {
	return slices.DeleteFunc(slices.Clone(devices), func(d device) bool { return !wanted(d) })
}
