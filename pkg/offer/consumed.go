package offer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// maxAmount is the largest amount that is accepted in an allocation result's consumedCapacity. It is
// more than any device has, and small enough that sums of amounts cannot overflow.
const maxAmount = 1 << 52

// Amounts is what one allocation result takes from its device.
type Amounts struct {
	// CPUs is the number of exclusive CPUs.
	CPUs int `json:"cpus,omitempty"`
	// MilliCPU is set instead of CPUs on a device of the shared or reclaimed tier. It is rounded up to a
	// whole milli-CPU.
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// Memory is in bytes.
	Memory int64 `json:"memory,omitempty"`
	// Hugepages has the bytes of each page size. No entry is zero.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
}

// Consumed returns the amounts in an allocation result's consumedCapacity, which the scheduler has
// already rounded up to the device's steps. It fails on a capacity or an amount that this driver's
// ResourceSlices cannot have produced. It also fails if the result was given the whole device, as
// happens without the feature gate DRAConsumableCapacity.
//
// A result with admin access consumes nothing, whatever amounts it lists.
func Consumed(result resourceapi.DeviceRequestAllocationResult) (Amounts, error) {
	var amounts Amounts
	if result.AdminAccess != nil && *result.AdminAccess {
		return amounts, nil
	}
	if len(result.ConsumedCapacity) == 0 && result.ShareID == nil {
		return amounts, fmt.Errorf("request %q was allocated device %s without amounts; enable the feature gate "+
			"DRAConsumableCapacity on the API server and the scheduler, then recreate the claim",
			result.Request, result.Device)
	}
	_, fractional := ParseFractionalName(result.Device)
	for _, name := range slices.Sorted(maps.Keys(result.ConsumedCapacity)) {
		if err := amounts.add(string(name), result.ConsumedCapacity[name], fractional); err != nil {
			return Amounts{}, fmt.Errorf("request %q on device %s: consumed capacity %s: %w",
				result.Request, result.Device, name, err)
		}
	}
	return amounts, nil
}

func (a *Amounts) add(name string, amount resource.Quantity, fractional bool) error {
	if amount.IsZero() {
		return nil
	}
	inMilliCPU := fractional && name == v1alpha1.CapacityCPU
	if inMilliCPU && amount.Sign() > 0 && amount.CmpInt64(maxAmount/1000) <= 0 {
		a.MilliCPU = amount.MilliValue()
		return nil
	}
	if amount.Sign() < 0 || amount.CmpInt64(maxAmount) > 0 || amount.CmpInt64(amount.Value()) != 0 {
		return fmt.Errorf("%s is not a whole amount that a device can have", &amount)
	}
	switch name {
	case v1alpha1.CapacityCPU:
		a.CPUs = int(amount.Value())
	case v1alpha1.CapacityMemory:
		a.Memory = amount.Value()
	default:
		text, isPool := strings.CutPrefix(name, v1alpha1.CapacityHugepagesPrefix)
		size, err := hugepage.ParseSize(text)
		if !isPool || err != nil {
			return errors.New("this driver publishes no such capacity")
		}
		if amount.Value()%int64(size) != 0 {
			return fmt.Errorf("%s is not a whole number of pages", &amount)
		}
		a.Hugepages = a.Hugepages.Plus(hugepage.Amounts{size: amount.Value()})
	}
	return nil
}

// ResultsOf returns a claim's allocation results, of every driver. A claim that is nil or not allocated has none.
func ResultsOf(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	return claim.Status.Allocation.Devices.Results
}
