package simulate

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Cause is one word for why a claim does not fit a node. Its values appear in the output of `kubectl numa explain`.
type Cause string

const (
	// CauseUnknownClass means that a request names a DeviceClass that does not exist.
	CauseUnknownClass Cause = "UnknownClass"
	// CauseNoDevice means that no device is eligible for a request: its DeviceClass or selectors match none, the matching
	// devices are tainted, or a driver has published only some of its ResourceSlices.
	CauseNoDevice Cause = "NoDevice"
	// CauseMisspeltCapacity means that a request misspells one of this driver's capacities, such as "cpus" for "cpu".
	CauseMisspeltCapacity Cause = "MisspeltCapacity"
	// CauseNoHugepagePool means that the node offers no hugepages of the size that a request asks for.
	CauseNoHugepagePool Cause = "NoHugepagePool"
	// CauseNoCapacity means that a request asks for a capacity that no device of its class has, and that neither
	// [CauseMisspeltCapacity] nor [CauseNoHugepagePool] applies.
	CauseNoCapacity Cause = "NoCapacity"
	// CauseTooLarge means that the request would not fit even if the node were empty.
	CauseTooLarge Cause = "TooLarge"
	// CauseFragmented means that the node has the requested amount free, but spread over several devices.
	CauseFragmented Cause = "Fragmented"
	// CauseNoRoom means that the request would fit if other claims ended.
	CauseNoRoom Cause = "NoRoom"
	// CauseNoAlternative means that no entry of a request's firstAvailable fits.
	CauseNoAlternative Cause = "NoAlternative"
	// CauseConstraint means that the requests would fit without one of the claim's constraints.
	CauseConstraint Cause = "Constraint"
	// CauseRefused means that the scheduler's allocator returned an error, or ran out of time.
	CauseRefused Cause = "AllocatorError"
)

// Misfit is one reason why a claim does not fit a node.
type Misfit struct {
	Cause Cause
	// Claim names the claim that does not fit. It is empty if a pod's claims each fit alone, but not together.
	Claim string
	// Request names the request that does not fit. It is empty if no single request is to blame.
	Request string
	// Reason tells the user why the claim does not fit.
	Reason string
	// Shortfall has the figures that show how far the free capacity falls short of the request. It is nil unless the
	// request asks for more of one capacity than any device has free.
	Shortfall *Shortfall
}

// Shortfall has the figures of a request that asks for more of one capacity than any device has free, so that a caller
// can compare nodes. The figures cover only the devices that the request could use.
type Shortfall struct {
	Capacity resourceapi.QualifiedName
	// Tier is the tier of the device that has the largest free amount of Capacity.
	Tier v1alpha1.Tier
	// Need describes the request, as in "12 CPUs on one NUMA node".
	Need string
	// Unit is the noun by which messages call one of the devices, such as "NUMA node".
	Unit string
	// MostFree is the largest amount of Capacity that any one device has free.
	MostFree resource.Quantity
	// Largest is the total amount of Capacity on the largest device, whether free or not.
	Largest resource.Quantity
	// AllFree is the amount of Capacity that all the devices have free together.
	AllFree resource.Quantity
	// Hint is a clause that tells of free CPUs which the request's DeviceClass does not select. It may be empty.
	Hint string
}

// Describe returns a message such as "needs 12 CPUs on one NUMA node; the most free is 8, on numa0". Its argument names
// the device or node that has the most free, here "numa0".
func (s *Shortfall) Describe(where string) string {
	return fmt.Sprintf("needs %s; the most free is %s, on %s%s", s.Need, &s.MostFree, where, s.Hint)
}

func misfitf(cause Cause, format string, args ...any) *Misfit {
	return &Misfit{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}
