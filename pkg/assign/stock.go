package assign

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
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
	if err != nil || len(claim.Grants()) != len(grants) || !reflect.DeepEqual(grants.With(claim.Grants()...), grants) {
		return nil
	}
	return claim
}

// fill places each item beside the CPUs that are barred to it.
func (s *Stock) fill(order Order, now time.Time, barred func(Item) mask.Set) (*ledger.Claim, error) {
	claim := &ledger.Claim{Claim: order.Claim, PreparedAt: now.UTC().Truncate(time.Second)}
	for _, item := range order.Items {
		share, err := s.place(item, barred(item).Union(claim.CPUs()))
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", item.Request, err)
		}
		claim.Shares = append(claim.Shares, share)
	}
	return claim, nil
}

func (s *Stock) place(item Item, held mask.Set) (ledger.Share, error) {
	share := ledger.Share{Request: item.Request, Device: item.Device, ShareID: item.ShareID}
	device, ok := s.shelves[item.Device]
	if !ok {
		return share, fmt.Errorf("this node does not offer device %s; delete the pod, so that its claim is allocated again", item.Device)
	}
	warn := func(reason v1alpha1.Reason, format string, args ...any) {
		share.Warnings = append(share.Warnings, v1alpha1.Warning{Reason: reason, Message: "request " + item.Request + ": " + fmt.Sprintf(format, args...)})
	}
	if item.ConfigErr != nil {
		warn(v1alpha1.ReasonInvalidConfig, "the defaults apply, because %v", item.ConfigErr)
	}

	want, free := item.Amounts, device.CPUs.Minus(held)
	if want.CPUs > free.Len() {
		free = free.Union(device.retiring.Minus(held))
	}
	if want.CPUs > free.Len() {
		return share, &FullError{Device: device.Device, Want: want.CPUs, Free: free.Len()}
	}
	spread := item.Config.Threads == v1alpha1.ThreadsSpread
	if spread && device.Step() > 1 {
		spread = false
		warn(v1alpha1.ReasonPlacementNotIdeal, "its threads cannot be spread, because this node hands out whole cores")
	}
	placed, err := device.layout.Place(free, placement.Request{CPUs: want.CPUs, Spread: spread})
	if err != nil {
		return share, err
	}
	if len(placed.Shortfalls) > 0 {
		warn(v1alpha1.ReasonPlacementNotIdeal, "%s", strings.Join(placed.Shortfalls, "; "))
	}
	share.CPUs, share.Memory, share.Hugepages = placed.CPUs, want.Memory, want.Hugepages
	share.KeepQuota, share.Caps = want.CPUs > 0 && item.Config.CPULimit == v1alpha1.CPULimitKeep, caps(item.Config)

	switch {
	case want.Memory > 0 || len(want.Hugepages) > 0:
		share.Mems = mask.Of(device.NUMANode)
		share.Interleave = item.Config.MemoryPolicy == v1alpha1.MemoryPolicyInterleave
	case want.CPUs == 0:
		warn(v1alpha1.ReasonNothingRequested, "it holds nothing; name cpu, memory or hugepages under capacity.requests")
	}
	for size := range want.Hugepages {
		if share.HugepagesMounts == nil {
			share.HugepagesMounts = map[hugepage.Size]string{}
		}
		share.HugepagesMounts[size] = item.Config.HugepagesMount(size.String())
	}
	return share, nil
}

func caps(config v1alpha1.ClaimConfig) map[string]grant.Cap {
	if len(config.ContainerLimits) == 0 {
		return nil
	}
	byName := map[string]grant.Cap{}
	for name, limit := range config.ContainerLimits {
		var c grant.Cap
		if limit.CPU != nil {
			c.MilliCPU = limit.CPU.MilliValue()
		}
		if limit.Memory != nil {
			c.Memory = limit.Memory.Value()
		}
		byName[name] = c
	}
	return byName
}
