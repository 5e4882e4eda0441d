// Package plugin is the kubelet plugin: it turns allocated claims into
// placements, and takes them back.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/inventory"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/reconciler"
	"github.com/dranuma/dranuma/pkg/report"
)

// Options are what a [Plugin] works with.
type Options struct {
	NodeName string
	// RegistrarDir is where the kubelet looks for plugins. DataDir is the
	// driver's own directory.
	RegistrarDir, DataDir string
	// SweepDelay holds back the first search for claims that have ended.
	SweepDelay time.Duration
	// NetworkAware places a claim near those of its pod's peers.
	NetworkAware bool

	Client     kubernetes.Interface
	Inventory  *inventory.Inventory
	Ledger     *ledger.Ledger
	CDI        cdi.Dir
	Node       pin.Node
	Reconciler *reconciler.Reconciler
	Reporter   *report.Reporter
	Metrics    *metrics.Metrics
}

// Plugin implements [kubeletplugin.DRAPlugin]. Calls for one claim take turns,
// and calls for different claims run side by side.
type Plugin struct {
	Options
	locks        claimLocks
	registration registration
	sweepNow     chan struct{}
	failed       chan error
}

// New returns a plugin that serves once [Plugin.Run] is called.
func New(opts Options) *Plugin {
	return &Plugin{Options: opts, sweepNow: make(chan struct{}, 1), failed: make(chan error, 1)}
}

// PrepareResourceClaims implements [kubeletplugin.DRAPlugin].
func (p *Plugin) PrepareResourceClaims(ctx context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results := make(map[types.UID]kubeletplugin.PrepareResult, len(claims))
	for _, claim := range claims {
		start := time.Now()
		devices, err := p.prepare(ctx, claim)
		p.Metrics.ObserveOperation(metrics.Prepare, start, err)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Failed to prepare", "claim", klog.KObj(claim))
		}
		results[claim.UID] = kubeletplugin.PrepareResult{Devices: devices, Err: err}
	}
	return results, nil
}

// UnprepareResourceClaims implements [kubeletplugin.DRAPlugin].
func (p *Plugin) UnprepareResourceClaims(ctx context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := make(map[types.UID]error, len(claims))
	for _, claim := range claims {
		start := time.Now()
		unlock := p.locks.lock(string(claim.UID))
		err := p.release(ctx, string(claim.UID))
		unlock()
		p.Metrics.ObserveOperation(metrics.Unprepare, start, err)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Failed to unprepare", "claim", klog.KRef(claim.Namespace, claim.Name))
		}
		results[claim.UID] = err
	}
	return results, nil
}

func (p *Plugin) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
	order, err := assign.OrderOf(claim, p.NodeName)
	if err != nil || len(order.Items) == 0 {
		return nil, err
	}
	defer p.locks.lock(order.Claim.UID)()
	record, err := p.fill(ctx, order, claim.Status.ReservedFor)
	if err != nil {
		return nil, err
	}
	return p.devices(record), nil
}

// fill returns the order's placement, ready for containers. It keeps the one
// that the claim has, if that suits. The caller holds the claim's lock.
func (p *Plugin) fill(ctx context.Context, order assign.Order, consumers []resourceapi.ResourceClaimConsumerReference) (*ledger.Claim, error) {
	if p.NetworkAware {
		order = p.withMember(ctx, order, consumers)
	}
	if record, err := p.reuse(ctx, order); record != nil || err != nil {
		return record, err
	}
	if err := p.checkHugepages(order); err != nil {
		return nil, err
	}
	record, err := p.Ledger.Add(func(held mask.Set, grouped []*ledger.Claim) (*ledger.Claim, error) {
		order.Grouped = grouped
		return p.Inventory.Stock().Fill(order, held, time.Now())
	})
	if err != nil {
		return nil, p.explain(err)
	}
	if err := p.expose(record); err != nil {
		return nil, errors.Join(err, p.release(context.WithoutCancel(ctx), record.UID))
	}
	p.Reporter.Prepared(record, consumers)
	klog.FromContext(ctx).Info("Prepared", "claim", klog.KRef(record.Namespace, record.Name), "cpus", record.CPUs().String())
	return record, nil
}

// reuse returns the claim's record if it fills the order, and otherwise sees to
// it that there is none.
func (p *Plugin) reuse(ctx context.Context, order assign.Order) (*ledger.Claim, error) {
	record := p.Ledger.Get(order.Claim.UID)
	if record == nil {
		return nil, nil
	}
	if order.FilledBy(record) {
		return record, p.restore(record)
	}
	// The record was recovered, or the claim was allocated anew with no unprepare
	// in between, as when its pod is deleted by force and another names it.
	if refit := p.Inventory.Stock().Refit(order, record); refit != nil {
		if err := p.Ledger.Replace(refit); err != nil {
			return nil, err
		}
		return refit, p.restore(refit)
	}
	if err := p.release(ctx, record.UID); err != nil {
		err = fmt.Errorf("the claim was allocated again, and differently, but its earlier placement cannot end: %w", err)
		p.Reporter.Set(record.UID, v1alpha1.ReasonAllocationChanged, err.Error())
		return nil, err
	}
	return nil, nil
}

// expose lets containers start with a recorded claim. Nothing that it writes
// outlasts a reboot, and all of it can be written again.
func (p *Plugin) expose(record *ledger.Claim) error {
	if err := p.Reconciler.Refresh(); err != nil {
		return err
	}
	if err := p.Node.Roster.AddClaim(record.UID); err != nil {
		return fmt.Errorf("list the claim for the hook: %w", err)
	}
	return p.CDI.Write(record)
}

// restore exposes a claim that was prepared before.
func (p *Plugin) restore(record *ledger.Claim) error {
	p.Reporter.Track(record)
	p.reportLostCPUs(record)
	return p.expose(record)
}

// release undoes prepare, last step first, so that the record is there for as
// long as anything could use it. The caller holds the claim's lock.
func (p *Plugin) release(ctx context.Context, uid string) error {
	record := p.Ledger.Get(uid)
	if err := p.Node.Release(ctx, uid); err != nil {
		return err
	}
	if err := p.CDI.Remove(uid); err != nil {
		return err
	}
	if err := p.Ledger.Remove(uid); err != nil {
		return err
	}
	p.Reporter.Forget(uid)
	if record != nil {
		klog.FromContext(ctx).Info("Released", "claim", klog.KRef(record.Namespace, record.Name), "cpus", record.CPUs().String())
	}
	return p.Reconciler.Refresh()
}

// explain adds to a lack of CPUs who has them. The scheduler grants no more than
// there is, so one of those claims has ended, and a sweep may free it.
func (p *Plugin) explain(err error) error {
	var full *assign.FullError
	if !errors.As(err, &full) {
		return err
	}
	p.requestSweep()
	var holders []string
	for _, record := range p.Ledger.Claims() {
		if record.CPUs().Overlaps(full.Device.CPUs) {
			holders = append(holders, record.String())
		}
	}
	return fmt.Errorf("%w; a claim that has ended keeps its CPUs until its containers have stopped, and the kubelet will try again (holders: %.500s)", err, strings.Join(holders, ", "))
}
