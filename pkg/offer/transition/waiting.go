package transition

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/allocatable"
)

// Waiting says, a sentence each, what of the target cannot apply until claims
// have ended.
func (s State) Waiting(target *allocatable.Offer, usage Usage) []string {
	var waits []string
	for _, old := range s.Retiring {
		if device, published := s.Offer.Device(old.Name); !published {
			waits = append(waits, fmt.Sprintf("device %s takes no new claims, and changes once those on it have ended", old.Name))
		} else if isPool(old) && usage.Allocated[old.Name].MilliCPU > device.MilliCPU() {
			waits = append(waits, fmt.Sprintf("device %s keeps CPUs %s until its claims fit without them", old.Name, old.CPUs))
		}
	}
	for _, want := range target.Devices {
		device, published := s.Offer.Device(want.Name)
		isNewPool := isPool(want) && !isPool(find(s.Retiring, want.Name))
		if missing := want.CPUs.Minus(device.CPUs); (published || isNewPool) && !missing.IsZero() {
			waits = append(waits, fmt.Sprintf("device %s does not offer CPUs %s yet", want.Name, missing))
		}
	}
	if held := target.Reserved.Intersect(usage.held()); !held.IsZero() {
		waits = append(waits, fmt.Sprintf("reserved CPUs %s stay with the claims that hold them", held))
	}
	return waits
}
