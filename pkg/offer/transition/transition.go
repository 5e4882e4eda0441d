// Package transition moves a node from its current offer to a target offer while claims are allocated, without
// promising any CPU twice. It does no I/O.
//
// The scheduler may have allocated claims from the current offer, and the node may not have prepared those claims yet.
// So a change takes several calls of [Next], which follow these rules:
//
//   - A device that loses CPUs publishes its lower capacity at once. The lost CPUs are retiring:
//     they stay available to claims that were allocated earlier.
//   - A device is withdrawn if the target lacks it, changes its role or its step, or moves its
//     exclusive CPUs to another device with exclusive CPUs. All of a withdrawn device's CPUs are
//     retiring until its claims have ended.
//   - A device gains a CPU only when no other device publishes that CPU or has it as a retiring CPU,
//     and no claim on another device holds it.
//   - A CPU that is offline, or that the host withholds, leaves its device at once and does not retire.
//
// When a CPU moves into or out of the floor of a CPU pool, one device loses it and another gains it. Reclaimed devices
// promise no CPUs, so they always match the target at once.
package transition

import (
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// State is how far a node has come toward its target offer. The zero State is that of a node that has
// never published an offer.
type State struct {
	// Offer is the offer that the node publishes.
	Offer *offer.Offer
	// Retiring has an entry for each device that was withdrawn or lost CPUs. The entry's CPUs are
	// those that the device no longer publishes.
	Retiring []offer.Device
}

// Next returns the state that is nearest to the target offer and in which every allocated claim can
// still get what it was allocated. The target must have been computed for the machine m. Retiring CPUs
// are freed for other devices only if [Usage.Settled] is true.
func Next(current State, target *offer.Offer, m *machine.Machine, usage Usage) State {
	current = current.without(target.Withheld, m)
	earlier := swapFloors(current.release(target, usage).devices(m.CPUs), target)
	offered := *target
	offered.Devices = nil
	next := State{Offer: &offered}

	var withdrawn []string
	taken := usage.held()
	for _, old := range earlier {
		taken = taken.Union(old.CPUs)
		if !canKeepClaims(old, target, usage.Held[old.Name]) {
			withdrawn = append(withdrawn, old.Name)
			next.Retiring = append(next.Retiring, old)
		}
	}
	for _, device := range target.Devices {
		if slices.Contains(withdrawn, device.Name) {
			continue
		}
		old := find(earlier, device.Name)
		others := taken.Minus(old.CPUs).Minus(usage.Held[device.Name])
		device = withoutCPUs(device, others, m)
		offered.Devices = append(offered.Devices, device)
		if old.CPUs = old.CPUs.Minus(device.CPUs); !old.CPUs.IsZero() {
			next.Retiring = append(next.Retiring, old)
		}
	}

	if next.unclaimable(usage).IsZero() && current.Offer != nil {
		next = next.keepingOrdinaryCPU(current, taken, m, usage)
	}
	next.Offer.Devices = slices.DeleteFunc(next.Offer.Devices, offer.Device.IsEmpty)
	// A device that lost all its CPUs at once has none to retire. It is added to Retiring all the same, so that its
	// claims still find their device.
	for _, old := range earlier {
		if _, published := next.Offer.Device(old.Name); !published && find(next.Retiring, old.Name).Name == "" {
			old.CPUs = mask.Set{}
			next.Retiring = append(next.Retiring, old)
		}
	}
	slices.SortFunc(next.Retiring, func(a, b offer.Device) int { return strings.Compare(a.Name, b.Name) })
	return next
}

// Releases reports whether [Next] would drop any device or CPU from s.Retiring. Next does so once the given usage
// shows that no claim needs the device or CPU any more.
func (s State) Releases(target *offer.Offer, usage Usage) bool {
	sameCPUs := func(a, b offer.Device) bool { return a.CPUs == b.CPUs }
	return !slices.EqualFunc(s.release(target, usage).Retiring, s.Retiring, sameCPUs)
}

// release returns the state without the retiring devices and CPUs that no claim can need any more. It
// drops nothing unless [Usage.Settled] is true, because an unknown claim might need them.
func (s State) release(target *offer.Offer, usage Usage) State {
	if !usage.Settled {
		return s
	}
	s.Retiring = slices.DeleteFunc(slices.Clone(s.Retiring), func(old offer.Device) bool {
		load := usage.Allocated[old.Name]
		if device, published := s.Offer.Device(old.Name); published {
			return load.UnpreparedCPUs <= device.CPUs.Minus(usage.held()).Len() && load.MilliCPU <= device.MilliCPU()
		}
		return load.Claims == 0 && usage.Held[old.Name].IsZero()
	})
	for i, old := range s.Retiring {
		if _, published := s.Offer.Device(old.Name); !published {
			s.Retiring[i] = yieldToFloors(old, target, usage)
		}
	}
	return s
}

// devices returns every published or retiring device, except the reclaimed ones. Each returned device has both its
// published and its retiring CPUs, because a claim on the device may get either. Offline CPUs are left out.
func (s State) devices(online mask.Set) []offer.Device {
	var devices []offer.Device
	if s.Offer != nil {
		isReclaimed := func(d offer.Device) bool { return d.Tier == v1alpha1.TierReclaimed }
		devices = slices.DeleteFunc(slices.Clone(s.Offer.Devices), isReclaimed)
	}
	for _, old := range s.Retiring {
		if i := slices.IndexFunc(devices, func(d offer.Device) bool { return d.Name == old.Name }); i >= 0 {
			devices[i].CPUs = devices[i].CPUs.Union(old.CPUs)
		} else {
			devices = append(devices, old)
		}
	}
	for i := range devices {
		devices[i].CPUs = devices[i].CPUs.Intersect(online)
	}
	return devices
}

// without returns the state with the given CPUs in no published or retiring device, so that no claim can get them. A
// published device that has no retiring CPUs left is no longer retiring.
func (s State) without(cpus mask.Set, m *machine.Machine) State {
	if s.Offer == nil {
		return s
	}
	offered := *s.Offer
	offered.Devices = nil
	for _, device := range s.Offer.Devices {
		offered.Devices = append(offered.Devices, withoutCPUs(device, cpus, m))
	}
	next := State{Offer: &offered}
	for _, old := range s.Retiring {
		if old = withoutCPUs(old, cpus, m); !old.CPUs.IsZero() || find(offered.Devices, old.Name).IsEmpty() {
			next.Retiring = append(next.Retiring, old)
		}
	}
	return next
}

// canKeepClaims reports whether the device "old" can turn into the target's device of the same name without waiting for
// its claims to end. "held" has the CPUs that those claims hold. The result is false in these cases:
//
//   - The target has no device of that name.
//   - The target changes the device's role.
//   - The target changes the [offer.Device.Step] of a device that has CPUs.
//   - The target moves exclusive CPUs of the device to another device that is not a pool.
func canKeepClaims(old offer.Device, target *offer.Offer, held mask.Set) bool {
	device, ok := target.Device(old.Name)
	cpus := old.CPUs.Union(held)
	stepChanged := ok && device.Step() != old.Step() && !cpus.IsZero()
	if !ok || device.Role != old.Role || stepChanged {
		return false
	}
	return isPool(old) || !slices.ContainsFunc(target.Devices, func(other offer.Device) bool {
		return other.Name != old.Name && !isPool(other) && other.CPUs.Overlaps(cpus)
	})
}

// withoutCPUs returns the device without the given CPUs. A device that hands out whole cores also
// loses their siblings.
func withoutCPUs(device offer.Device, cpus mask.Set, m *machine.Machine) offer.Device {
	device.CPUs = device.CPUs.Minus(device.Rounded(cpus.Intersect(device.CPUs), m))
	return device
}

// find returns the device with the given name, or the zero Device.
func find(devices []offer.Device, name string) offer.Device {
	if i := slices.IndexFunc(devices, func(d offer.Device) bool { return d.Name == name }); i >= 0 {
		return devices[i]
	}
	return offer.Device{}
}
