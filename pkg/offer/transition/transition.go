// Package transition moves a node from one offer to another while claims are
// allocated, without promising any CPU twice. It is pure.
//
// A device that loses CPUs publishes the lower capacity at once, but keeps them,
// as retiring, for claims that were allocated before. A device that changes in
// any other way is withdrawn and retires whole, until its claims have ended. No
// device gains a CPU that another one has, retiring or held.
//
// CPUs pass to and from the floor of a pool as a loss and a gain. Reclaimed
// devices have no CPUs to promise, so they are always those of the target.
package transition

import (
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// State is where a node stands. The zero State has never offered anything.
type State struct {
	// Offer is what is published.
	Offer *allocatable.Offer
	// Retiring has an entry for each device that was withdrawn or lost CPUs, with
	// the CPUs that are no longer published.
	Retiring []allocatable.Device
}

// Next returns the state that is nearest to target, an offer of the machine,
// and that keeps every promise made so far.
func Next(current State, target *allocatable.Offer, machine *topology.Machine, usage Usage) State {
	earlier := swapFloors(current.release(target, usage).devices(machine.CPUs), target)
	offer := *target
	offer.Devices = nil
	next := State{Offer: &offer}

	var withdrawn []string
	taken := usage.held()
	for _, old := range earlier {
		taken = taken.Union(old.CPUs)
		if !canBecome(old, target, usage.Held[old.Name]) {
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
		device = without(device, others, machine)
		offer.Devices = append(offer.Devices, device)
		// The claims of a pool whose floor went offline still need to find it.
		if old.CPUs = old.CPUs.Minus(device.CPUs); !old.CPUs.IsZero() || isPool(old) && device.IsEmpty() {
			next.Retiring = append(next.Retiring, old)
		}
	}

	// The CPUs that the target leaves to ordinary pods may not be free yet. Until
	// they are, those pods keep the ones that they had.
	if next.spare(usage).IsZero() && current.Offer != nil {
		offer.Ordinary = offer.Ordinary.Union(current.Offer.Ordinary.Intersect(machine.CPUs).Minus(machine.Isolated))
		theirs := current.spare(usage).Intersect(offer.Ordinary)
		if theirs.IsZero() {
			theirs = offer.Ordinary.Minus(taken)
		}
		for i, device := range offer.Devices {
			offer.Devices[i] = without(device, theirs, machine)
		}
	}
	offer.Devices = slices.DeleteFunc(offer.Devices, allocatable.Device.IsEmpty)
	slices.SortFunc(next.Retiring, func(a, b allocatable.Device) int { return strings.Compare(a.Name, b.Name) })
	return next
}

// Releases reports whether [Next] would let go of anything that is retiring.
func (s State) Releases(target *allocatable.Offer, usage Usage) bool {
	return !slices.EqualFunc(s.release(target, usage).Retiring, s.Retiring, func(a, b allocatable.Device) bool { return a.CPUs == b.CPUs })
}

// release drops what is retiring and no claim can need any more.
func (s State) release(target *allocatable.Offer, usage Usage) State {
	if !usage.Settled {
		return s
	}
	s.Retiring = slices.DeleteFunc(slices.Clone(s.Retiring), func(old allocatable.Device) bool {
		load := usage.Allocated[old.Name]
		if device, published := s.Offer.Device(old.Name); published {
			return load.UnpreparedCPUs <= device.CPUs.Minus(usage.held()).Len() && load.MilliCPU <= device.MilliCPU()
		}
		return load.Claims == 0 && usage.Held[old.Name].IsZero()
	})
	for i, old := range s.Retiring {
		if _, published := s.Offer.Device(old.Name); !published {
			s.Retiring[i] = cedeFloors(old, target, usage)
		}
	}
	return s
}

// devices returns every device on which a claim may be allocated, with all the
// online CPUs that such a claim may get.
func (s State) devices(online mask.Set) []allocatable.Device {
	var devices []allocatable.Device
	if s.Offer != nil {
		devices = slices.DeleteFunc(slices.Clone(s.Offer.Devices), func(d allocatable.Device) bool { return d.Tier == v1alpha1.TierReclaimed })
	}
	for _, old := range s.Retiring {
		if i := slices.IndexFunc(devices, func(d allocatable.Device) bool { return d.Name == old.Name }); i >= 0 {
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

// spare returns the CPUs of ordinary pods that no claim has or can get.
func (s State) spare(usage Usage) mask.Set {
	spare := s.Offer.Ordinary.Minus(usage.held())
	for _, device := range slices.Concat(s.Offer.Devices, s.Retiring) {
		spare = spare.Minus(device.CPUs)
	}
	return spare
}

// canBecome reports whether a device differs from its namesake in the target
// only by amounts, so that its claims can stay on it.
func canBecome(old allocatable.Device, target *allocatable.Offer, held mask.Set) bool {
	device, ok := target.Device(old.Name)
	cpus := old.CPUs.Union(held)
	if !ok || device.Role != old.Role || device.Step() != old.Step() && !cpus.IsZero() {
		return false
	}
	return isPool(old) || !slices.ContainsFunc(target.Devices, func(other allocatable.Device) bool {
		return other.Name != old.Name && !isPool(other) && other.CPUs.Overlaps(cpus)
	})
}

// without takes CPUs out of a device, with their siblings if it has whole cores.
func without(device allocatable.Device, cpus mask.Set, machine *topology.Machine) allocatable.Device {
	cpus = cpus.Intersect(device.CPUs)
	if device.WholeCores && !cpus.IsZero() {
		for _, core := range machine.Cores {
			if core.Overlaps(cpus) {
				cpus = cpus.Union(core)
			}
		}
	}
	device.CPUs = device.CPUs.Minus(cpus)
	return device
}

// find returns the device of that name, or one with no CPUs.
func find(devices []allocatable.Device, name string) allocatable.Device {
	if i := slices.IndexFunc(devices, func(d allocatable.Device) bool { return d.Name == name }); i >= 0 {
		return devices[i]
	}
	return allocatable.Device{}
}
