package placement

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement/cpus"
)

func (s *Share) warn(reason v1alpha1.Reason, message string) {
	s.Warnings = append(s.Warnings, v1alpha1.Warning{Reason: reason, Message: "request " + s.Request + ": " + message})
}

func (s *Share) warnNotIdeal(format string, args ...any) {
	s.warn(v1alpha1.ReasonPlacementNotIdeal, fmt.Sprintf(format, args...))
}

// placeResult chooses the CPUs and memory for one allocation result. Among the CPUs that the limits allow, it prefers
// those near the pod's peers.
func (p *Placer) placeResult(result Result, limits *limits, peers *peers) (Share, error) {
	device, ok := p.devices[result.Device]
	if !ok {
		// A device of reclaimed time leaves the offer while its NUMA node is busy. To place a claim that was allocated
		// before that, rebuild the device from its name, which has the tier and the NUMA node.
		if device.Device, _ = offer.ParseFractionalName(result.Device); device.Tier != v1alpha1.TierReclaimed {
			return Share{}, fmt.Errorf("this node does not offer device %s; "+
				"delete the pod, so that its claim is allocated again", result.Device)
		}
	}
	share := Share{Request: result.Request, Device: result.Device, ShareID: result.ShareID}
	if result.ConfigErr != nil {
		share.warn(v1alpha1.ReasonInvalidConfig, "the defaults apply, because "+result.ConfigErr.Error())
	}
	want := result.Amounts
	if want.CPUs > 0 {
		if err := share.takeCPUs(device, result, limits, peers); err != nil {
			return Share{}, err
		}
	}
	if want.MilliCPU > 0 {
		share.Fractions = []grant.Fraction{p.fraction(device, want.MilliCPU)}
	}
	if want.Memory > 0 || len(want.Hugepages) > 0 {
		share.takeMemory(device.NUMANode, result)
	} else if want.CPUs == 0 && want.MilliCPU == 0 {
		share.warn(v1alpha1.ReasonNothingRequested,
			"it holds nothing; name cpu, memory or hugepages under capacity.requests")
	}
	share.Caps = capsOf(result.Config)
	return share, nil
}

// fraction returns the [grant.Fraction] for the given amount of CPU time on a device that is a pool or offers
// reclaimed time. The fraction's CPUs are the pool's floor or, for reclaimed time, all CPUs of the NUMA node.
func (p *Placer) fraction(device deviceInfo, milliCPU int64) grant.Fraction {
	cpus, reclaimed := device.CPUs.Union(device.retiring), device.Tier == v1alpha1.TierReclaimed
	if reclaimed {
		numaNode, _ := p.Machine.NUMANode(device.NUMANode)
		cpus = numaNode.CPUs
	}
	return grant.Fraction{
		Device: device.Name, NUMANode: device.NUMANode, MilliCPU: milliCPU, CPUs: cpus, Reclaimed: reclaimed,
	}
}

// takeCPUs picks the share's exclusive CPUs. It uses the device's retiring CPUs only if too few of
// the published ones are free.
func (s *Share) takeCPUs(device deviceInfo, result Result, limits *limits, peers *peers) error {
	count, free := result.Amounts.CPUs, device.CPUs.Minus(limits.barred)
	if count > free.Len() {
		free = free.Union(device.retiring.Minus(limits.barred))
	}
	if count > free.Len() {
		return &FullError{Device: device.Device, Want: count, Free: free.Len()}
	}
	if apart := free.Minus(limits.avoid); count <= apart.Len() {
		free = apart
	} else {
		s.warnNotIdeal("it shares an L3 cache with a group that it should be away from, "+
			"because only %d CPUs are free in the others", apart.Len())
	}
	spread := result.Config.Threads == v1alpha1.ThreadsSpread
	if spread && device.Step() > 1 {
		spread = false
		s.warnNotIdeal("its threads cannot be spread, because this node hands out whole cores")
	}
	request := cpus.Request{
		CPUs: count, Spread: spread, Distance: peers.distance, LeaveRoom: peers.leaveRoom, Vacant: limits.vacant,
	}
	placed, err := device.layout.Place(free, request)
	if len(placed.Shortfalls) > 0 {
		s.warnNotIdeal("%s", strings.Join(placed.Shortfalls, "; "))
	}
	s.CPUs, s.KeepQuota = placed.CPUs, result.Config.CPULimit == v1alpha1.CPULimitKeep
	s.Group, s.AwayFrom = result.Config.Group, result.Config.AwayFrom
	peers.report(s, limits.avoid)
	return err
}

func (s *Share) takeMemory(numaNode int, result Result) {
	s.Mems, s.Memory, s.Hugepages = mask.Of(numaNode), result.Amounts.Memory, result.Amounts.Hugepages
	s.Interleave = result.Config.MemoryPolicy == v1alpha1.MemoryPolicyInterleave
	for size := range s.Hugepages {
		if s.HugepagesMounts == nil {
			s.HugepagesMounts = map[hugepage.Size]string{}
		}
		s.HugepagesMounts[size] = result.Config.HugepagesMount(size.String())
	}
	if result.Config.HugepagesSharing == v1alpha1.HugepagesSharingPod {
		s.SharedMounts = s.HugepagesMounts
	}
}

// capsOf returns the ClaimConfig's containerLimits by container name, or nil if it has none.
func capsOf(config v1alpha1.ClaimConfig) map[string]grant.Cap {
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
