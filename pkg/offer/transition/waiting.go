package transition

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/offer"
)

// Waiting returns a message for the admin about each part of the target offer that cannot take effect
// until claims have ended. It returns nil if there is no such part.
func (s State) Waiting(target *offer.Offer, usage Usage) []string {
	var waits []string
	wait := func(format string, args ...any) { waits = append(waits, fmt.Sprintf(format, args...)) }
	for _, old := range s.Retiring {
		if device, published := s.Offer.Device(old.Name); !published {
			wait("device %s takes no new claims, and changes once those on it have ended", old.Name)
		} else if isPool(old) && usage.Allocated[old.Name].MilliCPU > device.MilliCPU() {
			wait("device %s keeps CPUs %s until its claims fit without them", old.Name, old.CPUs)
		}
	}
	for _, want := range target.Devices {
		device, published := s.Offer.Device(want.Name)
		isNewPool := isPool(want) && !isPool(find(s.Retiring, want.Name))
		if missing := want.CPUs.Minus(device.CPUs); (published || isNewPool) && !missing.IsZero() {
			wait("device %s does not offer CPUs %s yet", want.Name, missing)
		}
	}
	if held := target.Reserved.Intersect(usage.held()); !held.IsZero() {
		wait("reserved CPUs %s stay with the claims that hold them", held)
	}
	return waits
}
