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
		// CPUs that the device has lost become retiring. A pool whose whole floor went offline has no CPUs to retire. It is
		// added to Retiring all the same, so that the pool's claims still find their device.
		old.CPUs = old.CPUs.Minus(device.CPUs)
		if emptiedPool := isPool(old) && device.IsEmpty(); !old.CPUs.IsZero() || emptiedPool {
			next.Retiring = append(next.Retiring, old)
		}
	}

	// Ordinary pods would have nowhere to run if claims hold, or can still get, every CPU that the target leaves to those
	// pods. In that case, ordinary pods also keep the CPUs that they have in the current offer. Some of those CPUs are
	// safe from claims now. Leave them out of the new devices, so that they stay safe.
	if next.unclaimable(usage).IsZero() && current.Offer != nil {
		offered.Ordinary = offered.Ordinary.Union(current.Offer.Ordinary.Intersect(m.CPUs).Minus(m.Isolated))
		kept := current.unclaimable(usage).Intersect(offered.Ordinary)
		if kept.IsZero() {
			kept = offered.Ordinary.Minus(taken)
		}
		for i, device := range offered.Devices {
			offered.Devices[i] = withoutCPUs(device, kept, m)
		}
	}
	offered.Devices = slices.DeleteFunc(offered.Devices, offer.Device.IsEmpty)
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

// unclaimable returns the CPUs that ordinary pods can count on: those of [offer.Offer.Ordinary] that
// no claim holds, and that are in no published or retiring device.
func (s State) unclaimable(usage Usage) mask.Set {
	return s.Offer.Ordinary.Minus(usage.held()).Minus(offer.CPUsOf(s.Offer.Devices)).Minus(offer.CPUsOf(s.Retiring))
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
	cpus = cpus.Intersect(device.CPUs)
	if device.WholeCores && !cpus.IsZero() {
		for _, core := range m.Cores {
			if core.Overlaps(cpus) {
				cpus = cpus.Union(core)
			}
		}
	}
	device.CPUs = device.CPUs.Minus(cpus)
	return device
}

// find returns the device with the given name, or the zero Device.
func find(devices []offer.Device, name string) offer.Device {
	if i := slices.IndexFunc(devices, func(d offer.Device) bool { return d.Name == name }); i >= 0 {
		return devices[i]
	}
	return offer.Device{}
}
