package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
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
	return p.placeAll(allocation, now, func(result Result) limits {
		return limits{barred: held.Union(p.devices[result.Device].Rounded(allocation.Withheld, p.Machine))}
	})
}

// limits say which CPUs one allocation result may get.
type limits struct {
	// barred are the CPUs that the result must not get.
	barred mask.Set
	// vacant are those of the barred CPUs that no claim holds.
	vacant mask.Set
	// avoid are the CPUs that the result stays off if enough others are free.
	avoid mask.Set
}

// placeAll places the results of an allocation one by one, and returns the record. For each result it calls the given
// function, which returns the CPUs that are barred to this result. No two results get the same exclusive CPU.
func (p *Placer) placeAll(allocation Allocation, now time.Time, limitsOf func(Result) limits) (*Record, error) {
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
		limits := limitsOf(result)
		limits.barred, limits.avoid = limits.barred.Union(taken), p.cachesToAvoid(result.Config, neighbours)
		share, err := p.placeResult(result, &limits, &peers)
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", result.Request, err)
		}
		share.takeTuning(result, allocation.TuningOff)
		record.Shares = append(record.Shares, share)
	}
	return record, nil
}
