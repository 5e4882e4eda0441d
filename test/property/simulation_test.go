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
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/publish"
	"github.com/dranuma/dranuma/pkg/simulate"
	"github.com/dranuma/dranuma/pkg/topology"
	"github.com/dranuma/dranuma/pkg/transition"
)

const nodeName = "node"

// world is a node, a scheduler that may lag behind it, and their claims.
type world struct {
	t *testing.T
	dice
	seen    coverage
	history []string

	machine *topology.Machine
	config  v1alpha1.NodeConfig
	// configs has the earlier ones too, whose classes an admin may keep.
	configs []v1alpha1.NodeConfig
	target  *allocatable.Offer
	stock   *assign.Stock
	state   transition.State
	// published starts with what the scheduler sees, and ends with the present.
	published []publication
	claims    []*claim
	granted   int
}

// publication is an offer, with the target that the node had at the time.
type publication struct{ offer, target *allocatable.Offer }

// claim is allocated, and prepared once it has a record.
type claim struct {
	*resourceapi.ResourceClaim
	from   publication
	order  assign.Order
	record *ledger.Claim
}

func (w *world) logf(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nafter:\n%s", fmt.Sprintf(format, args...), strings.Join(w.history, "\n"))
}

// reconfigure edits the config, and does nothing if the edit is refused.
func (w *world) reconfigure() {
	config := w.edit(w.config, w.machine)
	target, err := allocatable.Compute(w.machine, config, allocatable.Kubelet{})
	if err != nil {
		return
	}
	w.config, w.configs, w.target = config, append(w.configs, config), target
	text, _ := json.Marshal(config)
	w.logf("configure %s", text)
	w.step(w.state.Offer != nil && w.oneIn(3))
}

// step moves the node toward its target. A settled step waits for the scheduler
// and knows its allocations; any other knows prepared claims only.
func (w *world) step(settled bool) {
	var records []*ledger.Claim
	for _, c := range w.claims {
		if c.record != nil {
			records = append(records, c.record)
		}
	}
	usage := transition.UsageOf(records)
	if settled {
		usage.Settled, w.published = true, w.published[len(w.published)-1:]
		for _, c := range w.unprepared() {
			for _, item := range c.order.Items {
				usage.Add(item.Device, item.Amounts)
			}
		}
	}
	w.state = transition.Next(w.state, w.target, w.machine, usage)
	w.stock = assign.NewStock(w.machine, w.state.Offer.WithHeadroom(w.headroom(w.machine)), w.state.Retiring...)
	w.published = append(w.published, publication{w.stock.Offer, w.target})
	w.logf("step, settled=%t: offer %s, retiring %s, ordinary %s", settled, describe(w.state.Offer.Devices), describe(w.state.Retiring), w.state.Offer.Ordinary)
}

// allocate has the scheduler, which may first catch up a little, try a claim.
func (w *world) allocate() {
	w.published = w.published[w.IntN(len(w.published)):]
	from := w.published[0]
	if len(from.offer.Devices) == 0 {
		return
	}
	view := simulate.View{NodeName: nodeName, Slices: publish.List(nodeName, from.offer).Items, Classes: publish.Classes(w.configs...)}
	for _, c := range w.claims {
		view.Allocated = append(view.Allocated, c.Status.Allocation.Devices.Results...)
	}
	c := &claim{ResourceClaim: w.claim(from.offer.Devices), from: from}
	var err error
	if c.Status.Allocation, err = view.Allocate(w.t.Context(), c.ResourceClaim); err != nil {
		w.failf("the allocator failed: %v", err)
	} else if c.Status.Allocation == nil {
		w.seen.count("refused", true)
		return
	}
	w.granted++
	c.Name = fmt.Sprint("c", w.granted)
	if c.order, err = assign.OrderOf(c.ResourceClaim, nodeName); err != nil {
		w.failf("the allocation of %s is not understood: %v", c.Name, err)
	}
	w.claims = append(w.claims, c)
	w.seen.count("allocated from the slices before a change", from.target != w.target)
	for _, item := range c.order.Items {
		w.logf("allocate %s: %d CPUs and %dm of %s, %d offers behind", c.Name, item.Amounts.CPUs, item.Amounts.MilliCPU, item.Device, len(w.published)-1)
	}
}

func (w *world) prepare(c *claim) {
	held := w.held()
	c.order.Member, c.order.Grouped = w.member(), w.grouped()
	record, err := w.stock.Fill(c.order, held, time.Time{})
	if err != nil {
		w.failf("%s was allocated, but is not placed: %v", c.Name, err)
	}
	w.logf("prepare %s: CPUs %s, as %+v", c.Name, record.CPUs(), c.order.Member)
	if len(record.Shares) != len(c.Status.Allocation.Devices.Results) {
		w.failf("%s has %d shares for %d results", c.Name, len(record.Shares), len(c.Status.Allocation.Devices.Results))
	}
	for i, share := range record.Shares {
		if item := c.order.Items[i]; item.Amounts.MilliCPU > 0 {
			w.checkFraction(c, item, share)
		} else {
			w.checkShare(c, item, share, held)
			w.checkPeers(c, item, share, held)
		}
		held = held.Union(share.CPUs)
	}
	c.record = record
}

func (w *world) release(c *claim) {
	w.logf("release %s", c.Name)
	w.seen.count("released unprepared", c.record == nil)
	w.claims = slices.DeleteFunc(w.claims, func(other *claim) bool { return other == c })
}

func (w *world) unprepared() []*claim {
	return slices.DeleteFunc(slices.Clone(w.claims), func(c *claim) bool { return c.record != nil })
}

func (w *world) held() (held mask.Set) {
	for _, c := range w.claims {
		if c.record != nil {
			held = held.Union(c.record.CPUs())
		}
	}
	return held
}

func describe(devices []allocatable.Device) string {
	var parts []string
	for _, d := range devices {
		parts = append(parts, fmt.Sprintf("%s=%s/%d", d.Name, d.CPUs, d.Step()))
	}
	return "[" + strings.Join(parts, " ") + "]"
}
