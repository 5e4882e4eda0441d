package assign

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/placement"
)

// draft is a share in the making.
type draft struct{ ledger.Share }

func (d *draft) warn(reason v1alpha1.Reason, format string, args ...any) {
	d.Warnings = append(d.Warnings, v1alpha1.Warning{Reason: reason, Message: "request " + d.Request + ": " + fmt.Sprintf(format, args...)})
}

// place fills one item beside the held CPUs, as it prefers if it can.
func (s *Stock) place(item Item, held mask.Set, prefer preferences) (ledger.Share, error) {
	device, ok := s.shelf(item.Device)
	if !ok {
		return ledger.Share{}, fmt.Errorf("this node does not offer device %s; delete the pod, so that its claim is allocated again", item.Device)
	}
	d := draft{ledger.Share{Request: item.Request, Device: item.Device, ShareID: item.ShareID}}
	if item.ConfigErr != nil {
		d.warn(v1alpha1.ReasonInvalidConfig, "the defaults apply, because %v", item.ConfigErr)
	}
	want := item.Amounts
	if want.CPUs > 0 {
		if err := d.takeCPUs(device, item, held, prefer); err != nil {
			return ledger.Share{}, err
		}
	}
	if want.MilliCPU > 0 {
		d.Fractions = []grant.Fraction{s.fraction(device, want.MilliCPU)}
	}
	if want.Memory > 0 || len(want.Hugepages) > 0 {
		d.takeMemory(device.NUMANode, item)
	} else if want.CPUs == 0 && want.MilliCPU == 0 {
		d.warn(v1alpha1.ReasonNothingRequested, "it holds nothing; name cpu, memory or hugepages under capacity.requests")
	}
	d.Caps = caps(item.Config)
	return d.Share, nil
}

// shelf finds a device. Reclaimed time can always be placed, although its device
// comes and goes with the load.
func (s *Stock) shelf(name string) (shelf, bool) {
	if found, ok := s.shelves[name]; ok {
		return found, true
	}
	device, _ := allocatable.Fractional(name)
	return shelf{Device: device}, device.Tier == v1alpha1.TierReclaimed
}

func (s *Stock) fraction(device shelf, milliCPU int64) grant.Fraction {
	fraction := grant.Fraction{Device: device.Name, NUMANode: device.NUMANode, MilliCPU: milliCPU, CPUs: device.CPUs.Union(device.retiring)}
	if device.Tier == v1alpha1.TierReclaimed {
		numaNode, _ := s.Machine.NUMANode(device.NUMANode)
		fraction.Reclaimed, fraction.CPUs = true, numaNode.CPUs
	}
	return fraction
}

func (d *draft) takeCPUs(device shelf, item Item, held mask.Set, prefer preferences) error {
	count, free := item.Amounts.CPUs, device.CPUs.Minus(held)
	if count > free.Len() {
		free = free.Union(device.retiring.Minus(held))
	}
	if count > free.Len() {
		return &FullError{Device: device.Device, Want: count, Free: free.Len()}
	}
	if apart := free.Minus(prefer.avoid); count <= apart.Len() {
		free = apart
	} else {
		d.warn(v1alpha1.ReasonPlacementNotIdeal, "it shares an L3 cache with a group that it should be away from, because only %d CPUs are free in the others", apart.Len())
	}
	spread := item.Config.Threads == v1alpha1.ThreadsSpread
	if spread && device.Step() > 1 {
		spread = false
		d.warn(v1alpha1.ReasonPlacementNotIdeal, "its threads cannot be spread, because this node hands out whole cores")
	}
	placed, err := device.layout.Place(free, placement.Request{CPUs: count, Spread: spread, Distance: prefer.peers.Distance, LeaveRoom: prefer.leaveRoom})
	if len(placed.Shortfalls) > 0 {
		d.warn(v1alpha1.ReasonPlacementNotIdeal, "%s", strings.Join(placed.Shortfalls, "; "))
	}
	d.CPUs, d.KeepQuota = placed.CPUs, item.Config.CPULimit == v1alpha1.CPULimitKeep
	d.Group, d.AwayFrom = item.Config.Group, item.Config.AwayFrom
	d.reportPeers(prefer)
	return err
}

func (d *draft) takeMemory(numaNode int, item Item) {
	d.Mems, d.Memory, d.Hugepages = mask.Of(numaNode), item.Amounts.Memory, item.Amounts.Hugepages
	d.Interleave = item.Config.MemoryPolicy == v1alpha1.MemoryPolicyInterleave
	for size := range d.Hugepages {
		if d.HugepagesMounts == nil {
			d.HugepagesMounts = map[hugepage.Size]string{}
		}
		d.HugepagesMounts[size] = item.Config.HugepagesMount(size.String())
	}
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
