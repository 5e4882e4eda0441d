// Package simulate answers whether claims fit a machine, and where, without a
// cluster. It runs the scheduler's allocator over the slices and classes that
// the driver would publish, and then the driver's own placement.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/publish"
)

const nodeName = "simulated"

const (
	// claimTimeout is the time that the scheduler gives its allocator for a node.
	claimTimeout     = 10 * time.Second
	diagnosisTimeout = 2 * time.Second
)

// Result has one outcome for each claim, in their order.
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
	// Request is followed by "/" and the alternative, if it has any.
	Request string   `json:"request"`
	Device  string   `json:"device"`
	CPUs    mask.Set `json:"cpus"`
	Mems    mask.Set `json:"mems"`
	// MilliCPU is the amount of a pool or of reclaimed time, and PoolCPUs the floor
	// of the pool.
	MilliCPU int64    `json:"milliCPU,omitempty"`
	PoolCPUs mask.Set `json:"poolCPUs,omitzero"`
	// Memory and Hugepages are in bytes.
	Memory    int64              `json:"memory,omitempty"`
	Hugepages hugepage.Amounts   `json:"hugepages,omitempty"`
	Warnings  []v1alpha1.Warning `json:"warnings,omitempty"`
}

// Misfits returns the number of claims that do not fit.
func (r Result) Misfits() int {
	count := 0
	for _, outcome := range r.Claims {
		if !outcome.Fits {
			count++
		}
	}
	return count
}

// Run gives an empty machine the claims one by one. A claim that fits keeps what
// it got, and one that does not takes nothing. The input's classes replace the
// driver's of the same name. An error means that ctx ended, or that the driver
// could not place what the allocator granted.
func Run(ctx context.Context, stock *assign.Stock, in Input) (Result, error) {
	n := node{stock: stock, view: View{
		NodeName: nodeName,
		Slices:   publish.List(nodeName, stock.Offer).Items,
		Classes:  slices.Concat(in.Classes, publish.Classes(in.Config)),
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

// node is a machine as the scheduler and the driver see it.
type node struct {
	view    View
	stock   *assign.Stock
	held    mask.Set
	grouped []*ledger.Claim
}

func (n *node) admit(ctx context.Context, claim *resourceapi.ResourceClaim) (Outcome, error) {
	outcome := Outcome{Name: claim.Name, Namespace: claim.Namespace, Placements: []Placement{}}
	claim = claim.DeepCopy()
	if claim.Status.Allocation, outcome.Reason = n.schedule(ctx, claim); claim.Status.Allocation == nil {
		return outcome, nil
	}
	order, err := assign.OrderOf(claim, nodeName)
	if err != nil {
		return Outcome{}, err
	}
	order.Grouped = n.grouped
	record, err := n.stock.Fill(order, n.held, time.Time{})
	if err != nil {
		return Outcome{}, fmt.Errorf("allocated but not placed, which is a bug in the driver: %w", err)
	}
	n.view.Allocated = append(n.view.Allocated, claim.Status.Allocation.Devices.Results...)
	n.held = n.held.Union(record.CPUs())
	if record.IsGrouped() {
		n.grouped = append(n.grouped, record)
	}
	outcome.Fits = true
	for _, share := range record.Shares {
		outcome.Placements = append(outcome.Placements, placementOf(share))
	}
	return outcome, nil
}

// schedule returns an allocation, or else the reason why there is none.
func (n *node) schedule(ctx context.Context, claim *resourceapi.ResourceClaim) (*resourceapi.AllocationResult, string) {
	limited, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	// Diagnose meets any error of the allocator again, and puts it in words.
	if allocation, err := n.view.Allocate(limited, claim); err == nil && allocation != nil {
		return allocation, ""
	}
	limited, cancel = context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	return nil, cmp.Or(n.view.Diagnose(limited, claim), outOfTime)
}

func placementOf(share ledger.Share) Placement {
	return Placement{
		Request: share.Request, Device: share.Device, CPUs: share.CPUs, Mems: share.Mems,
		MilliCPU: share.Pooled() + share.Reclaimed(), PoolCPUs: share.Floors(),
		Memory: share.Memory, Hugepages: share.Hugepages, Warnings: share.Warnings,
	}
}
