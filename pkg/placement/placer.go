package assign

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Stock is a machine and its offer, made ready for placing. It is read-only.
type Stock struct {
	Machine *topology.Machine
	Offer   *allocatable.Offer
	shelves map[string]shelf
	pools   []allocatable.Device
}

// shelf is one device. Its CPUs are the published ones, of which a withdrawn
// device has none.
type shelf struct {
	allocatable.Device
	retiring mask.Set
	layout   *placement.Layout
}

// NewStock returns the stock of an offer that was computed for the machine. The
// CPUs of retiring devices go only to claims that the published ones cannot hold,
// which were allocated before the offer changed.
func NewStock(machine *topology.Machine, offer *allocatable.Offer, retiring ...allocatable.Device) *Stock {
	stock := &Stock{Machine: machine, Offer: offer, shelves: map[string]shelf{}}
	for _, device := range offer.Devices {
		stock.shelves[device.Name] = shelf{Device: device}
	}
	for _, device := range retiring {
		s, published := stock.shelves[device.Name]
		if !published {
			s.Device, s.CPUs = device, mask.Set{}
		}
		s.retiring = device.CPUs
		stock.shelves[device.Name] = s
	}
	for name, s := range stock.shelves {
		s.layout = placement.NewLayout(machine, s.CPUs.Union(s.retiring))
		stock.shelves[name] = s
	}
	stock.pools = poolsOf(stock.shelves)
	return stock
}

// Device returns a device that is published or retiring.
func (s *Stock) Device(name string) (allocatable.Device, bool) {
	found, ok := s.shelves[name]
	return found.Device, ok
}

// IsEmpty reports whether no device is published or retiring.
func (s *Stock) IsEmpty() bool { return len(s.shelves) == 0 }

// FullError says that a device has too few free CPUs for a request.
type FullError struct {
	Device     allocatable.Device
	Want, Free int
}

func (e *FullError) Error() string {
	return fmt.Sprintf("it needs %d CPUs of device %s, which has %d free", e.Want, e.Device.Name, e.Free)
}

// Fill places an order beside the CPUs that are held. It fails only if the order
// does not come from this offer, or the held CPUs are more than the scheduler
// knew of.
func (s *Stock) Fill(order Order, held mask.Set, now time.Time) (*ledger.Claim, error) {
	return s.fill(order, now, func(Item) mask.Set { return held })
}

// Refit returns a record that fills the order with exactly what an earlier
// record of the claim gave its containers, or nil if there can be none.
func (s *Stock) Refit(order Order, earlier *ledger.Claim) *ledger.Claim {
	grants := earlier.Grants()
	claim, err := s.fill(order, earlier.PreparedAt, func(item Item) mask.Set {
		others := s.Machine.CPUs
		for _, g := range grants {
			if g.Request == resourceclaim.BaseRequestRef(item.Request) {
				others = others.Minus(g.CPUs)
			}
		}
		return others
	})
	if err != nil {
		return nil
	}
	keepFloors(claim, grants)
	if len(claim.Grants()) != len(grants) || !reflect.DeepEqual(grants.With(claim.Grants()...), grants) {
		return nil
	}
	return claim
}

// keepFloors gives a claim's fractions the CPUs that earlier grants list. Those
// only inform, and a pool may have moved since.
func keepFloors(claim *ledger.Claim, earlier grant.Set) {
	was := earlier.Total().Fractions
	for i := range claim.Shares {
		for j := range claim.Shares[i].Fractions {
			fraction := &claim.Shares[i].Fractions[j]
			if k := slices.IndexFunc(was, func(f grant.Fraction) bool { return f.Device == fraction.Device }); k >= 0 {
				fraction.CPUs = was[k].CPUs
			}
		}
	}
}

// fill places each item beside the CPUs that are barred to it.
func (s *Stock) fill(order Order, now time.Time, barred func(Item) mask.Set) (*ledger.Claim, error) {
	claim := &ledger.Claim{Claim: order.Claim, PreparedAt: now.UTC().Truncate(time.Second)}
	neighbours := append(slices.Clip(order.Grouped), claim)
	if order.HasCPUs() {
		claim.Member = order.Member
	}
	prefer := s.nearPeers(order)
	for _, item := range order.Items {
		prefer.avoid = s.cachesToAvoid(item.Config, neighbours)
		prefer.leaveRoom = prefer.leaveRoom && claim.CPUs().IsZero() // one cache for a claim is enough
		share, err := s.place(item, barred(item).Union(claim.CPUs()), prefer)
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", item.Request, err)
		}
		claim.Shares = append(claim.Shares, share)
	}
	return claim, nil
}
