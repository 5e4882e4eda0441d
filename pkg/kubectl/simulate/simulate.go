// Package simulate answers whether claims fit a node, where they would be placed, and why they do not fit.
//
// A [View] runs the scheduler's own allocator over one node's ResourceSlices, and explains a failure as [Misfit]s.
// Package explain makes a View for each node of a real cluster. [Run] needs no cluster: it makes a View from the slices
// and classes that the driver would publish for a machine. Run then passes each allocated claim to a
// [placement.Placer], which chooses the CPUs and NUMA nodes as it does in the daemon.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/pkg/placement"
)

const nodeName = "simulated"

const (
	// searchTimeout is how long the scheduler's allocator may search for devices for one claim. The scheduler allows the
	// same time for one node.
	searchTimeout = 10 * time.Second
	// diagnosisTimeout is how long [View.Misfits] may take to find out why one claim does not fit.
	diagnosisTimeout = 2 * time.Second
)

// Result says what would happen to the claims of an [Input]. It has an [Outcome] for each claim, in the same order.
type Result struct {
	Claims []Outcome `json:"claims"`
}

// Outcome is where a claim would be placed, or why it would stay Pending.
type Outcome struct {
	Name       string      `json:"name"`
	Namespace  string      `json:"namespace,omitempty"`
	Fits       bool        `json:"fits"`
	Reason     string      `json:"reason"`
	Placements []Placement `json:"placements"`
}

// Placement is what one request gets from one device.
type Placement struct {
	// Request is the name of the request, or "request/alternative" for a request with firstAvailable.
	Request string   `json:"request"`
	Device  string   `json:"device"`
	CPUs    mask.Set `json:"cpus"`
	Mems    mask.Set `json:"mems"`
	// MilliCPU is the CPU time that the request gets from a CPU pool or from reclaimed time.
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// PoolCPUs is the floor of the request's CPU pool: the CPUs that the pool has before it grows.
	PoolCPUs mask.Set `json:"poolCPUs,omitzero"`
	// Memory is the bytes of memory that the request gets.
	Memory int64 `json:"memory,omitempty"`
	// Hugepages has the bytes of hugepages that the request gets, by page size.
	Hugepages hugepage.Amounts   `json:"hugepages,omitempty"`
	Warnings  []v1alpha1.Warning `json:"warnings,omitempty"`
}

// Misfits returns the number of claims that do not fit.
func (r Result) Misfits() (count int) {
	for _, outcome := range r.Claims {
		if !outcome.Fits {
			count++
		}
	}
	return count
}

// Run simulates how the input's claims would be scheduled and prepared, one after the other. The simulated node starts
// without claims, and offers the devices in placer.Offer. A DeviceClass of the input replaces the driver's class of the
// same name.
//
// A claim that fits keeps its resources, so less is free for later claims. A claim that does not fit takes nothing, and
// does not cause an error. An error means that ctx ended, or that the driver could not choose CPUs and memory for a
// claim that was allocated.
func Run(ctx context.Context, placer *placement.Placer, in Input) (Result, error) {
	n := node{placer: placer, view: View{
		NodeName: nodeName,
		Classes:  append(slices.Concat(in.Classes, deviceclass.ForConfigs(in.Config)), deviceclass.QuietClass()),
	}}
	result := Result{Claims: []Outcome{}}
	for _, claim := range in.Claims {
		outcome, err := n.admit(ctx, claim)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Result{}, fmt.Errorf("claim %s: %w", claim.Name, err)
		}
		result.Claims = append(result.Claims, outcome)
	}
	return result, nil
}

// node is the state of the simulated node.
type node struct {
	view   View
	placer *placement.Placer
	// records has the records of the claims placed so far.
	records []*placement.Record
	// held has the exclusive CPUs of the claims placed so far.
	held mask.Set
	// grouped has the records of the claims placed so far whose ClaimConfig sets "group" or "awayFrom". Placing a later
	// claim needs these records, to keep groups out of each other's L3 caches.
	grouped []*placement.Record
}

// admit allocates one claim with the scheduler's allocator, and chooses its CPUs and NUMA nodes as the daemon would. It
// updates n, so that later claims cannot get the same resources.
func (n *node) admit(ctx context.Context, claim *resourceapi.ResourceClaim) (Outcome, error) {
	outcome := Outcome{Name: claim.Name, Namespace: claim.Namespace, Placements: []Placement{}}
	claim = claim.DeepCopy()
	n.view.Slices = offerslices.List(nodeName, n.placer.Offer.Ordered(placement.HeldBy(n.records))).Items
	if claim.Status.Allocation, outcome.Reason = n.view.schedule(ctx, claim); claim.Status.Allocation == nil {
		return outcome, nil
	}
	allocation, err := placement.AllocationOf(claim, nodeName)
	if err != nil {
		return Outcome{}, err
	}
	allocation.Grouped = n.grouped
	record, err := n.placer.Place(allocation, n.held, time.Time{})
	if err != nil {
		return Outcome{}, fmt.Errorf("allocated but not placed, which is a bug in the driver: %w", err)
	}
	n.view.Allocated = append(n.view.Allocated, claim.Status.Allocation.Devices.Results...)
	n.records, n.held = append(n.records, record), n.held.Union(record.CPUs())
	if record.IsGrouped() {
		n.grouped = append(n.grouped, record)
	}
	outcome.Fits = true
	for _, share := range record.Shares {
		outcome.Placements = append(outcome.Placements, Placement{
			Request: share.Request, Device: share.Device, CPUs: share.CPUs, Mems: share.Mems,
			MilliCPU: share.Pooled() + share.Reclaimed(), PoolCPUs: share.Floors(),
			Memory: share.Memory, Hugepages: share.Hugepages, Warnings: share.Warnings,
		})
	}
	return outcome, nil
}

// schedule returns the allocation for a claim, or else nil and a message that says why the claim does not fit.
func (v View) schedule(ctx context.Context, claim *resourceapi.ResourceClaim) (*resourceapi.AllocationResult, string) {
	search, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	allocation, err := v.Allocate(search, claim)
	if allocation != nil {
		return allocation, ""
	}
	diagnosis, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	var reasons []string
	for _, misfit := range v.Misfits(diagnosis, claim, cmp.Or(search.Err(), err)) {
		if misfit.Request != "" {
			misfit.Reason = "request " + misfit.Request + ": " + misfit.Reason
		}
		reasons = append(reasons, misfit.Reason)
	}
	return nil, strings.Join(reasons, ". And ")
}
