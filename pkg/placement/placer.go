package placement

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement/cpus"
)

// Placer chooses the exact CPUs and NUMA nodes for allocations, from the devices of one offer. It
// never changes after [NewPlacer], so it is safe for concurrent use. A new offer needs a new Placer.
type Placer struct {
	Machine *machine.Machine
	Offer   *offer.Offer
	devices map[string]deviceInfo
	pools   []offer.Device
}

// deviceInfo is a published or retiring device, with what the placer has worked out about it.
type deviceInfo struct {
	// Device is the device, with only the CPUs that are still in the offer. A withdrawn device has no CPUs here.
	offer.Device
	// retiring holds the device's CPUs that were taken out of the offer. The device keeps them for claims that were
	// allocated earlier.
	retiring mask.Set
	// layout says which core and L3 cache each of the device's CPUs is in, including its retiring CPUs.
	layout *cpus.Layout
}

// NewPlacer returns the placer for an offer, which must have been computed for the machine m.
//
// The remaining arguments are the retiring devices, that is, the devices that were withdrawn or lost CPUs. Each of
// these arguments lists only the CPUs that left the offer. A claim gets such CPUs only if too few of the offered CPUs
// are free. That can happen only to a claim that was allocated before the offer changed.
func NewPlacer(m *machine.Machine, offered *offer.Offer, retiring ...offer.Device) *Placer {
	p := &Placer{Machine: m, Offer: offered, devices: map[string]deviceInfo{}}
	for _, device := range offered.Devices {
		p.devices[device.Name] = deviceInfo{Device: device}
	}
	for _, device := range retiring {
		info, published := p.devices[device.Name]
		if !published {
			info.Device, info.CPUs = device, mask.Set{}
		}
		info.retiring = device.CPUs
		p.devices[device.Name] = info
	}
	for name, info := range p.devices {
		info.layout = cpus.NewLayout(m, info.CPUs.Union(info.retiring))
		p.devices[name] = info
	}
	p.pools = poolsOf(p.devices)
	return p
}

// Device returns the published or retiring device with the given name, or false if there is none.
// The device's CPUs do not include its retiring CPUs.
func (p *Placer) Device(name string) (offer.Device, bool) {
	found, ok := p.devices[name]
	return found.Device, ok
}

// IsEmpty reports whether no device is published or retiring.
func (p *Placer) IsEmpty() bool { return len(p.devices) == 0 }

// FullError says that a device has too few free CPUs for a request.
type FullError struct {
	Device     offer.Device
	Want, Free int
}

func (e *FullError) Error() string {
	return fmt.Sprintf("it needs %d CPUs of device %s, which has %d free", e.Want, e.Device.Name, e.Free)
}

// Place chooses CPUs and NUMA nodes for an allocation, and returns them as a record with PreparedAt set to the given
// time. The given set has the CPUs that other claims hold, and Place uses none of them. Nor does it use those in
// allocation.Withheld.
//
// Place fails with a [FullError] if a device has fewer free CPUs than the scheduler allocated. It also fails if the
// allocation names a device that is neither published nor retiring, unless the device is of the reclaimed tier.
func (p *Placer) Place(allocation Allocation, held mask.Set, now time.Time) (*Record, error) {
	return p.placeAll(allocation, now, func(result Result) mask.Set {
		return held.Union(p.devices[result.Device].Rounded(allocation.Withheld, p.Machine))
	})
}

// Refit returns a new record that matches the allocation and gives exactly the same grants as the earlier record. It
// returns nil if the allocation cannot give those grants.
//
// Use Refit when a claim's CPUs are already chosen, but its record does not match its allocation. For example, a
// record that was rebuilt from running containers names no devices, and Refit fills them in.
func (p *Placer) Refit(allocation Allocation, earlier *Record) *Record {
	grants := earlier.Grants()
	record, err := p.placeAll(allocation, earlier.PreparedAt, func(result Result) mask.Set {
		others := p.Machine.CPUs
		for _, g := range grants {
			if g.Request == resourceclaim.BaseRequestRef(result.Request) {
				others = others.Minus(g.CPUs)
			}
		}
		return others
	})
	if err != nil {
		return nil
	}
	keepFloors(record, grants)
	if len(record.Grants()) != len(grants) || !reflect.DeepEqual(grants.With(record.Grants()...), grants) {
		return nil
	}
	return record
}

// keepFloors overwrites [grant.Fraction.CPUs] in each of the record's fractions with the CPUs that the earlier grants
// have for the same device. For a pool, those CPUs are its floor. The floor may have moved since the claim was
// prepared, and [Placer.Refit] must not count that as a difference between the grants.
func keepFloors(record *Record, earlier grant.Set) {
	fractions := earlier.Total().Fractions
	for i := range record.Shares {
		for j := range record.Shares[i].Fractions {
			fraction := &record.Shares[i].Fractions[j]
			sameDevice := func(f grant.Fraction) bool { return f.Device == fraction.Device }
			if k := slices.IndexFunc(fractions, sameDevice); k >= 0 {
				fraction.CPUs = fractions[k].CPUs
			}
		}
	}
}

// placeAll places the results of an allocation one by one, and returns the record. For each result it calls the given
// function, which returns the CPUs that this result must not get. No two results get the same exclusive CPU.
func (p *Placer) placeAll(allocation Allocation, now time.Time, held func(Result) mask.Set) (*Record, error) {
	record := &Record{ClaimRef: allocation.Claim, PreparedAt: now.UTC().Truncate(time.Second)}
	neighbours := append(slices.Clip(allocation.Grouped), record)
	if allocation.HasCPUs() {
		record.Member = allocation.Member
	}
	peers := findPeers(p.Machine, allocation)
	for _, result := range allocation.Results {
		taken := record.CPUs()
		// Turn leaveRoom off once the claim has exclusive CPUs. With leaveRoom, each result goes to the emptiest L3 cache,
		// so the claim's results would end up in different caches.
		peers.leaveRoom = peers.leaveRoom && taken.IsZero()
		avoid := p.cachesToAvoid(result.Config, neighbours)
		share, err := p.placeResult(result, held(result).Union(taken), avoid, &peers)
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", result.Request, err)
		}
		record.Shares = append(record.Shares, share)
	}
	return record, nil
}
