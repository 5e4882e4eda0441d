// Package inventory is the slice controller. It follows the machine, the config
// and the kubelet, works out what the node should offer, moves there as fast as
// running claims allow, and keeps the result published as ResourceSlices.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/transition"
)

// Options say where an [Inventory] comes from.
type Options struct {
	NodeName, HostRoot, KubeletRoot string
	// ConfigFile is the node's config, unless GroupsFile gives it another.
	ConfigFile, GroupsFile string
	// StateFile is where the inventory outlasts a restart.
	StateFile string
	// Period is the time between looks at the machine and the config.
	Period time.Duration
	// SettleTime is how long the scheduler may go on allocating from slices that
	// have been replaced.
	SettleTime time.Duration
	// Retire offers nothing, so that the node's claims can only become fewer.
	Retire bool
	// Headroom returns the milli-CPUs to offer as reclaimed, by NUMA node. It must
	// not block. Without it nothing is offered.
	Headroom func() map[int]int64

	REST     *rest.Config
	Client   kubernetes.Interface
	Ledger   *ledger.Ledger
	Reporter *report.Reporter
}

// Inventory is what one node offers.
type Inventory struct {
	Options
	stock atomic.Pointer[assign.Stock]
	known chan struct{}

	// Only Run uses the rest.
	stored stored
	// state has the reclaimed devices of an idle machine, so that load never changes it.
	state  transition.State
	target target
	// machineErr says why the target may be out of date.
	machineErr error
	kubelet    reservation
	census     census
	provision  provisioning
	slices     publisher
}

// Take reads the machine, and what the node last offered. That is enough to keep
// pods on their CPUs, which must not wait for the API server.
func Take(ctx context.Context, opts Options) (*Inventory, error) {
	inv := &Inventory{Options: opts, known: make(chan struct{}), slices: publisher{client: opts.Client, nodeName: opts.NodeName}}
	var err error
	if inv.stored, err = load(opts.StateFile); errors.Is(err, ledger.ErrNewer) {
		return nil, err
	} else if err != nil {
		klog.FromContext(ctx).Error(err, "Starting without the last offer; prepared claims keep their CPUs")
	}
	inv.state, inv.kubelet.cpus = inv.stored.state(), inv.stored.KubeletReservedCPUs
	if err := inv.retarget(ctx, nil); err != nil {
		return nil, err
	}
	next := transition.Next(inv.state, inv.target.offer, inv.target.machine, inv.usage())
	inv.stock.Store(assign.NewStock(inv.target.machine, next.Offer.WithHeadroom(nil), next.Retiring...))
	return inv, nil
}

// Stock returns what the node offers now.
func (inv *Inventory) Stock() *assign.Stock { return inv.stock.Load() }

// Known is closed once the stock allows for the kubelet's reservations, and so
// is fit for placing claims.
func (inv *Inventory) Known() <-chan struct{} { return inv.known }

// Run keeps the slices up to date until ctx ends, and leaves them in place then,
// so that a restart does not disturb scheduling. It calls changed after each
// change of the stock, before the scheduler can see it.
func (inv *Inventory) Run(ctx context.Context, changed func() error) error {
	defer inv.slices.stop()
	err := inv.follow(ctx, changed)
	if gate := (*preflight.GateError)(nil); errors.As(err, &gate) {
		// The API server has stored them, stripped of what it does not know.
		return errors.Join(err, inv.slices.withdraw(ctx))
	}
	return err
}

// Withdraw deletes the slices, after Run has returned.
func (inv *Inventory) Withdraw(ctx context.Context) error { return inv.slices.withdraw(ctx) }

func (inv *Inventory) follow(ctx context.Context, changed func() error) error {
	if err := awaitGates(ctx, inv.Client, inv.NodeName, false); err != nil {
		return err
	}
	node, err := watchNode(ctx, inv.Client, inv.NodeName)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(inv.Period)
	defer ticker.Stop()
	for {
		if err := errors.Join(inv.slices.err(), inv.retarget(ctx, node())); err != nil {
			return err
		}
		var failure string
		if err := errors.Join(inv.machineErr, inv.advance(ctx, changed), inv.slices.refusal(ctx, inv.Stock().Offer)); err != nil && ctx.Err() == nil {
			failure = err.Error()
		}
		inv.Reporter.SetNode(ctx, v1alpha1.ReasonPublishFailed, failure)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// advance takes the next step toward the target.
func (inv *Inventory) advance(ctx context.Context, changed func() error) error {
	usage := inv.usage()
	var errs error
	if inv.worthACensus(usage) {
		if usage, errs = inv.takeCensus(ctx, usage); usage.Settled {
			inv.resizePools(ctx, usage)
		}
	}
	next := transition.Next(inv.state, inv.target.offer, inv.target.machine, usage)
	if err := inv.store(next); err != nil {
		return err
	}
	moved := !inv.slices.started() || inv.Stock().Machine != inv.target.machine || !reflect.DeepEqual(next, inv.state)
	if moved {
		inv.state, inv.census = next, census{}
	}
	if offer := inv.measured(next.Offer); moved || !reflect.DeepEqual(offer, inv.Stock().Offer) {
		if err := inv.enter(ctx, offer, changed); err != nil {
			return err
		}
	}
	inv.Reporter.SetNode(ctx, v1alpha1.ReasonChangePending, strings.Join(next.Waiting(inv.target.offer, usage), "; "))
	inv.Reporter.SetNode(ctx, v1alpha1.ReasonOfferAdjusted, strings.Join(slices.Concat(inv.target.machine.Warnings, inv.target.offer.Warnings, inv.kubelet.warnings(inv.target.config.Reserved)), "; "))
	inv.Reporter.SetNode(ctx, v1alpha1.ReasonHugepagesNotProvisioned, inv.poolShortfall(usage))
	return errs
}

// enter passes on the present state and its offer: to prepare, then to pods, and
// last to the scheduler.
func (inv *Inventory) enter(ctx context.Context, offer *allocatable.Offer, changed func() error) error {
	inv.stock.Store(assign.NewStock(inv.target.machine, offer, inv.state.Retiring...))
	// The reconciler tries again by itself.
	if err := changed(); err != nil {
		klog.FromContext(ctx).Error(err, "Failed to pass on a change of the node's CPUs")
	}
	first := !inv.slices.started()
	if err := inv.slices.publish(ctx, offer); err != nil {
		return fmt.Errorf("publish the slices: %w", err)
	}
	if first {
		close(inv.known)
	}
	klog.FromContext(ctx).Info("Published", "devices", len(offer.Devices), "retiring", len(inv.state.Retiring), "reservedCPUs", offer.Reserved.String())
	return nil
}

func (inv *Inventory) usage() transition.Usage { return transition.UsageOf(inv.Ledger.Claims()) }
