package property

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/placement"
)

const nodeName = "node"

// simulation is one node, a scheduler that may lag behind the node's offer, and their claims.
type simulation struct {
	t *testing.T
	generator
	seen    coverage
	history []string

	machine *machine.Machine
	config  v1alpha1.NodeConfig
	// configs has every config so far, because an admin may keep the classes of earlier configs.
	configs []v1alpha1.NodeConfig
	// withheld are the CPUs that the host keeps from all pods.
	withheld mask.Set
	// takings counts the times that the host has taken CPUs.
	takings int
	target  *offer.Offer
	placer  *placement.Placer
	state   transition.State
	// published has the offers from the one that the scheduler sees to the node's current one.
	published []publication
	claims    []*claim
	granted   int
}

// publication is an offer, with the target that the node had at the time.
type publication struct {
	offer, target *offer.Offer
	// takings is the number of times that the host had taken CPUs until then.
	takings int
}

// claim is an allocated claim. It is prepared once it has a record.
type claim struct {
	*resourceapi.ResourceClaim
	from       publication
	allocation placement.Allocation
	record     *placement.Record
}

func (s *simulation) logf(format string, args ...any) {
	s.history = append(s.history, fmt.Sprintf(format, args...))
}

func (s *simulation) failf(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nafter:\n%s", fmt.Sprintf(format, args...), strings.Join(s.history, "\n"))
}

// reconfigure edits the config, and does nothing if the edit is refused.
func (s *simulation) reconfigure() {
	config := s.edit(s.config, s.machine)
	target, err := s.compute(config)
	if err != nil {
		return
	}
	s.config, s.configs, s.target = config, append(s.configs, config), target
	text, _ := json.Marshal(config)
	s.logf("configure %s", text)
	s.step(s.state.Offer != nil && s.oneIn(3))
}

func (s *simulation) compute(config v1alpha1.NodeConfig) (*offer.Offer, error) {
	return offer.Compute(s.machine, config, offer.Kubelet{Withheld: offer.Withholdings{{CPUs: s.withheld}}})
}

// step moves the node toward its target. A settled step lets the scheduler catch up, and counts all
// allocated claims. An unsettled step counts only the prepared claims.
func (s *simulation) step(settled bool) {
	var records []*placement.Record
	for _, c := range s.claims {
		if c.record != nil {
			records = append(records, c.record)
		}
	}
	usage := placement.UsageOf(records)
	if settled {
		usage.Settled, s.published = true, s.published[len(s.published)-1:]
		for _, c := range s.unprepared() {
			for _, result := range c.allocation.Results {
				usage.Add(result.Device, result.Amounts)
			}
		}
	}
	s.state = transition.Next(s.state, s.target, s.machine, usage)
	s.placer = placement.NewPlacer(s.machine, s.state.Offer.WithHeadroom(s.headroom(s.machine)), s.state.Retiring...)
	s.published = append(s.published, publication{s.placer.Offer, s.target, s.takings})
	s.logf("step, settled=%t: offer %s, retiring %s, ordinary %s", settled, describe(s.state.Offer.Devices), describe(s.state.Retiring), s.state.Offer.Ordinary)
}

// allocate has the scheduler try to allocate a random claim. The scheduler may first catch up with
// some of the node's newer offers.
func (s *simulation) allocate() {
	s.published = s.published[s.IntN(len(s.published)):]
	from := s.published[0]
	if len(from.offer.Devices) == 0 {
		return
	}
	view := simulate.View{NodeName: nodeName, Slices: offerslices.List(nodeName, from.offer).Items, Classes: deviceclass.ForConfigs(s.configs...)}
	for _, c := range s.claims {
		view.Allocated = append(view.Allocated, c.Status.Allocation.Devices.Results...)
	}
	c := &claim{ResourceClaim: s.claim(from.offer.Devices), from: from}
	allocations, err := view.Allocate(s.t.Context(), c.ResourceClaim)
	if err != nil {
		s.failf("the allocator failed: %v", err)
	} else if len(allocations) == 0 {
		s.seen.count("refused", true)
		return
	}
	c.Status.Allocation = &allocations[0]
	s.granted++
	c.Name = fmt.Sprint("c", s.granted)
	if c.allocation, err = placement.AllocationOf(c.ResourceClaim, nodeName); err != nil {
		s.failf("the allocation of %s is not understood: %v", c.Name, err)
	}
	s.claims = append(s.claims, c)
	s.seen.count("allocated from the slices before a change", from.target != s.target)
	for _, result := range c.allocation.Results {
		s.logf("allocate %s: %d CPUs and %dm of %s, %d offers behind", c.Name, result.Amounts.CPUs, result.Amounts.MilliCPU, result.Device, len(s.published)-1)
	}
}

func (s *simulation) prepare(c *claim) {
	held := s.held()
	c.allocation.Member, c.allocation.Grouped = s.member(), s.grouped()
	record, err := s.placer.Place(c.allocation, held, time.Time{})
	if err != nil && s.isRobbed(c, err) {
		s.seen.count("not placed, because the host took CPUs", true)
		s.release(c)
		return
	} else if err != nil {
		s.failf("%s was allocated, but is not placed: %v", c.Name, err)
	}
	s.logf("prepare %s: CPUs %s, as %+v", c.Name, record.CPUs(), c.allocation.Member)
	if len(record.Shares) != len(c.Status.Allocation.Devices.Results) {
		s.failf("%s has %d shares for %d results", c.Name, len(record.Shares), len(c.Status.Allocation.Devices.Results))
	}
	for i, share := range record.Shares {
		if result := c.allocation.Results[i]; result.Amounts.MilliCPU > 0 {
			s.checkFraction(c, result, share)
		} else {
			s.checkShare(c, result, share, held)
			s.checkPeers(c, result, share, held)
		}
		held = held.Union(share.CPUs)
	}
	c.record = record
}

func (s *simulation) release(c *claim) {
	s.logf("release %s", c.Name)
	s.seen.count("released unprepared", c.record == nil)
	s.claims = slices.DeleteFunc(s.claims, func(other *claim) bool { return other == c })
}

func (s *simulation) unprepared() []*claim {
	return slices.DeleteFunc(slices.Clone(s.claims), func(c *claim) bool { return c.record != nil })
}

func (s *simulation) held() (held mask.Set) {
	for _, c := range s.claims {
		if c.record != nil {
			held = held.Union(c.record.CPUs())
		}
	}
	return held
}

func describe(devices []offer.Device) string {
	var parts []string
	for _, d := range devices {
		parts = append(parts, fmt.Sprintf("%s=%s/%d", d.Name, d.CPUs, d.Step()))
	}
	return "[" + strings.Join(parts, " ") + "]"
}
