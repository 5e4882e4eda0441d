package simulate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/pkg/placement"
)

// nodeName is the name that every simulated node has in its ResourceSlices.
const nodeName = "simulated"

const (
	// searchTimeout is how long the scheduler's allocator may search for devices for one pod on one node, as in the
	// scheduler.
	searchTimeout = 10 * time.Second
	// diagnosisTimeout is how long [View.Misfits] may take to find out why one pod does not fit.
	diagnosisTimeout = 2 * time.Second
)

// node is the state of one simulated node.
type node struct {
	// number tells the nodes apart, and starts at 1.
	number  int
	placer  *placement.Placer
	classes []*resourceapi.DeviceClass
	// left is what the pods placed so far leave of the Node's allocatable resources.
	left corev1.ResourceList
	// rank is the result of [cluster.rankOf] for left.
	rank float64
	// allocated and records have the allocation results and the records of the claims placed so far.
	allocated []resourceapi.DeviceRequestAllocationResult
	records   []*placement.Record
	// usage sums up allocated, as text. Nodes with equal usage get the same answers from the allocator.
	usage string
	// held has the exclusive CPUs of the claims placed so far.
	held mask.Set
	// grouped has the records of the claims placed so far whose ClaimConfig sets "group" or "awayFrom". Placing a later
	// claim needs these records, to keep groups out of each other's L3 caches.
	grouped []*placement.Record
}

func (n *node) view() View {
	published := offerslices.List(nodeName, n.placer.Offer.Ordered(placement.HeldBy(n.records)))
	return View{NodeName: nodeName, Classes: n.classes, Slices: published.Items, Allocated: n.allocated}
}

// trial is the result of running the scheduler's allocator for one pod on one node.
type trial struct {
	// fits says that the claims fit. allocations then has an entry for each, mapped is their [View.mapped], and requests
	// is what the pod would take of the Node's allocatable resources ([requestsOf]).
	fits        bool
	allocations []resourceapi.AllocationResult
	mapped      corev1.ResourceList
	requests    corev1.ResourceList
	// err is the allocator's error, after which the scheduler tries no other node.
	err error
}

func (n *node) try(ctx context.Context, d Demand) trial {
	if len(d.Claims) == 0 {
		return trial{fits: true, requests: requestsOf(d.Pod, nil)}
	}
	search, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	view := n.view()
	allocations, err := view.Allocate(search, d.resourceClaims()...)
	if err != nil || len(allocations) == 0 {
		return trial{err: cmp.Or(search.Err(), err)}
	}
	mapped := view.mapped(allocations)
	return trial{fits: true, allocations: allocations, mapped: mapped, requests: requestsOf(d.Pod, mapped)}
}

// takes reports whether the scheduler would put one of a demand's pods on the node, given the allocator's result.
func (n *node) takes(d Demand, t trial) bool {
	return t.fits && overBudget(d.Pod, t.mapped) == "" && lacking(n.left, t.requests) == ""
}

// whyNot says why the node does not take one of a demand's pods, given the allocator's result.
func (n *node) whyNot(ctx context.Context, d Demand, t trial) string {
	if t.fits {
		return cmp.Or(overBudget(d.Pod, t.mapped), describeLack(n.left, t.requests))
	}
	diagnosis, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	var reasons []string
	for _, misfit := range n.view().Misfits(diagnosis, d.resourceClaims(), t.err) {
		reason := misfit.Reason
		if misfit.Request != "" {
			reason = "request " + misfit.Request + ": " + reason
		}
		if misfit.Claim != "" && len(d.Claims) > 1 {
			reason = "claim " + misfit.Claim + ": " + reason
		}
		reasons = append(reasons, reason)
	}
	return strings.Join(reasons, ". And ")
}

// bind puts a pod that the node takes on it, and chooses its claims' CPUs and NUMA nodes as the daemon would. It
// returns a record for each claim.
func (n *node) bind(d Demand, t trial) ([]*placement.Record, error) {
	for name, amount := range t.requests {
		amount = amount.DeepCopy()
		amount.Neg()
		addTo(n.left, name, amount)
	}
	first := len(n.records)
	for i, template := range d.Claims {
		claim := *template.ResourceClaim
		claim.Status.Allocation = &t.allocations[i]
		allocation, err := placement.AllocationOf(&claim, nodeName)
		if err != nil {
			return nil, fmt.Errorf("claim %s: %w", claim.Name, err)
		}
		allocation.Grouped = n.grouped
		record, err := n.placer.Place(allocation, n.held, time.Time{})
		if err != nil {
			return nil, fmt.Errorf("claim %s: allocated but not placed, which is a bug in the driver: %w", claim.Name, err)
		}
		n.allocated = append(n.allocated, t.allocations[i].Devices.Results...)
		n.records, n.held = append(n.records, record), n.held.Union(record.CPUs())
		if record.IsGrouped() {
			n.grouped = append(n.grouped, record)
		}
	}
	if len(d.Claims) > 0 {
		n.usage = fmt.Sprint(placement.HeldBy(n.records))
	}
	return n.records[first:], nil
}
