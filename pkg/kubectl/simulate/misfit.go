package simulate

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Cause is the kind of a [Misfit].
type Cause string

// The causes.
const (
	CauseUnknownClass     Cause = "UnknownClass"
	CauseNoDevice         Cause = "NoDevice"
	CauseMisspeltCapacity Cause = "MisspeltCapacity"
	CauseNoHugepagePool   Cause = "NoHugepagePool"
	CauseNoCapacity       Cause = "NoCapacity"
	// CauseTooLarge means that the request would not fit an empty node either.
	CauseTooLarge Cause = "TooLarge"
	// CauseFragmented means that the amount is free, but not on one device.
	CauseFragmented    Cause = "Fragmented"
	CauseNoRoom        Cause = "NoRoom"
	CauseNoAlternative Cause = "NoAlternative"
	CauseConstraint    Cause = "Constraint"
	// CauseRefused means that the allocator failed, or ran out of time.
	CauseRefused Cause = "AllocatorError"
)

// Misfit is one reason why a claim does not fit a node.
type Misfit struct {
	Cause Cause
	// Request is empty if no single request is to blame.
	Request string
	Reason  string
	// Shortfall is set if the request wants more of one capacity than any device has
	// left. It lets a caller compare nodes.
	Shortfall *Shortfall
}

// Shortfall measures a capacity over the devices that a request could use.
type Shortfall struct {
	Capacity resourceapi.QualifiedName
	// Tier is that of the device with the most free.
	Tier v1alpha1.Tier
	// Need reads like "12 CPUs on one NUMA node", where Unit is "NUMA node".
	Need, Unit string
	// MostFree and Largest are of one device, and AllFree is the sum.
	MostFree, Largest, AllFree resource.Quantity
}

func misfitf(cause Cause, format string, args ...any) *Misfit {
	return &Misfit{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}

// String returns the reason, after the name of the request.
func (m *Misfit) String() string {
	if m.Request == "" {
		return m.Reason
	}
	return "request " + m.Request + ": " + m.Reason
}
