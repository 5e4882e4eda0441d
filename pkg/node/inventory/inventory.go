// Package inventory keeps a node's ResourceSlices up to date.
//
// Once per period it looks for a change of the machine, the NodeConfig, the kubelet's reservations or the
// CPUs that the host withholds, and computes the target: what the node would offer if it had no claims. It
// then takes one step toward the target, as far as existing claims allow (see package transition).
// Each step is saved to offer.json, then given to the daemon's state store, and only then
// published. The node can therefore place whatever the scheduler allocates, even after a restart.
//
// The package also resizes the kernel's hugepage pools to the sizes in the NodeConfig, and asks the
// kubelet for its reservedSystemCPUs and for the NUMA nodes of device plugins' devices. As claims come
// and go, it changes the order of the published devices, which decides a new claim's NUMA node.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/node/preflight"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Options are the settings and dependencies of an [Inventory].
type Options struct {
	NodeName, HostRoot, KubeletRoot string
	// ConfigFile is the path of the NodeConfig for a node that is in no node group.
	ConfigFile string
	// GroupsFile, if set, is the path of the YAML file that lists the node groups and their NodeConfigs.
	GroupsFile string
	// StateFile is the path of offer.json, which keeps the last offer across restarts.
	StateFile string
	// Period is how often the NodeConfig and the machine's telltales are read.
	Period time.Duration
	// SettleTime is how long the scheduler may go on allocating from ResourceSlices that have been replaced. The daemon
	// waits that long after a change of the offer before it trusts a list of the allocated claims.
	SettleTime time.Duration
	// Retire makes the node offer no devices, so that it gets no new claims.
	Retire bool

	REST     *rest.Config
	Client   kubernetes.Interface
	Ledger   *ledger.Ledger
	Reporter *status.Reporter
}

// Inventory computes and publishes what one node offers. Its methods must not be called concurrently.
type Inventory struct {
	Options
	// stored is the content of StateFile.
	stored stored
	// state has the current offer and the retiring devices. Its devices for reclaimed time have the capacity of an idle
	// machine. The real headroom is filled in only for publishing, and the hugepages that others use are taken off only
	// then, so that a change of either does not change this field.
	state  transition.State
	target target
	// machineErr is the error from reading the machine's sysfs, if the last attempt failed. The
	// target offer may then be out of date.
	machineErr error
	scan       scan
	groups     groupsFile
	kubelet    kubeletReservation
	plugins    pluginResources
	listing    listSchedule
	provision  provisioning
	publisher  publisher
}

// New returns an inventory that has read the machine, the NodeConfig and the node's last offer. New does not call the
// API server, because the daemon must keep pods on their CPUs even while that server is unreachable. It fails if it
// cannot compute any offer, or if a newer release wrote offer.json.
func New(ctx context.Context, opts Options) (*Inventory, error) {
	inv := &Inventory{Options: opts, publisher: publisher{
		client: opts.Client, nodeName: opts.NodeName, reorders: rate.NewLimiter(rate.Every(reorderEvery), reorderBurst),
	}}
	inv.plugins.ask = podresources.At(opts.KubeletRoot).Allocatable
	var err error
	if inv.stored, err = loadStored(opts.StateFile); errors.Is(err, ledger.ErrNewer) {
		return nil, err
	} else if err != nil {
		klog.FromContext(ctx).Error(err, "Starting without the last offer; prepared claims keep their CPUs")
	}
	inv.state, inv.kubelet.cpus = inv.stored.state(), inv.stored.KubeletReservedCPUs
	if err := inv.updateTarget(ctx, nil); err != nil {
		return nil, err
	}
	return inv, nil
}

// FirstPlacer returns the [placement.Placer] for the offer that the daemon starts with. That offer is computed without
// reading the Node, so it may still include CPUs and memory that the kubelet reserves. FirstPlacer must be called
// before [Inventory.Run].
func (inv *Inventory) FirstPlacer() *placement.Placer {
	next := transition.Next(inv.state, inv.target.offer, inv.target.machine, inv.usage())
	return placement.NewPlacer(inv.target.machine, next.Offer.WithHeadroom(nil), next.Retiring...)
}

// Run keeps the node's ResourceSlices up to date until ctx ends. The ResourceSlices stay in place after that, so that a
// restart of the daemon does not disturb scheduling. The given store gets each new offer before the scheduler can see
// the offer. If the cluster lacks a feature gate, Run deletes the ResourceSlices and returns a [preflight.GateError].
func (inv *Inventory) Run(ctx context.Context, store *state.Store) error {
	defer inv.publisher.stop()
	err := inv.loop(ctx, store)
	if errors.As(err, new(*preflight.GateError)) {
		// A feature gate is off. Delete the slices, because the API server may have stored them without the fields that need
		// the gate.
		return errors.Join(err, inv.publisher.withdraw(ctx))
	}
	return err
}

// Withdraw deletes the node's slices. It must be called after [Inventory.Run] has returned.
func (inv *Inventory) Withdraw(ctx context.Context) error { return inv.publisher.withdraw(ctx) }

func (inv *Inventory) loop(ctx context.Context, store *state.Store) error {
	if err := awaitGates(ctx, inv.Client, inv.NodeName, false); err != nil {
		return err
	}
	node, err := watchNode(ctx, inv.Client, inv.NodeName)
	if err != nil {
		return err
	}
	for {
		if err := errors.Join(inv.publisher.gateError(), inv.updateTarget(ctx, node())); err != nil {
			return err
		}
		var failure string
		err := errors.Join(inv.machineErr, inv.advance(ctx, store), inv.publisher.lastError(ctx, store.Placer().Offer))
		if err != nil && ctx.Err() == nil {
			failure = err.Error()
		}
		inv.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonPublishFailed, failure)
		if !inv.keepOrder(ctx, store) {
			return nil
		}
	}
}

// keepOrder keeps the order of the published devices up to date until the offer is due to be computed again. It returns
// false if ctx ends first.
func (inv *Inventory) keepOrder(ctx context.Context, store *state.Store) bool {
	for due := tick.Next(inv.Period); ; {
		if offered := store.Placer().Offer; offered.Spread || offered.Reclaimed {
			inv.publisher.reorder(inv.ordered(offered), time.Now())
		}
		select {
		case <-ctx.Done():
			return false
		case <-due:
			return true
		case <-store.OfferableChanged():
			return true
		case <-store.Commits():
		}
	}
}

func (inv *Inventory) ordered(offered *offer.Offer) *offer.Offer {
	return offered.Ordered(placement.HeldBy(inv.Ledger.Records()))
}

// advance moves the published offer as close to the target offer as existing claims allow, and updates the Node's
// warnings about what still differs from the NodeConfig. It runs once in each Period, so whatever fails is tried again
// a Period later.
func (inv *Inventory) advance(ctx context.Context, store *state.Store) error {
	t, usage := &inv.target, inv.usage()
	var listErr error
	if inv.shouldListAllocated(usage) {
		if usage, listErr = inv.settleUsage(ctx, store.Placer().Offer, usage); usage.Settled {
			inv.resizePools(ctx, usage)
		}
	}
	next := transition.Next(inv.state, t.offer, t.machine, usage)
	if err := inv.saveState(next); err != nil {
		return err
	}
	changed := !inv.publisher.started() || store.Placer().Machine != t.machine || !reflect.DeepEqual(next, inv.state)
	if changed {
		inv.state, inv.listing = next, listSchedule{}
	}
	in := store.Inputs()
	offered := next.Offer.WithHeadroom(in.Adjustment.Headroom).WithHugepagesAtMost(in.Protection.Offerable)
	if changed || !reflect.DeepEqual(offered, store.Placer().Offer) {
		if err := inv.publishOffer(ctx, offered, store); err != nil {
			return err
		}
	}
	adjustments := slices.Concat(t.machine.Warnings, t.offer.Warnings, inv.kubelet.warnings(t.config.Reserved),
		inv.plugins.warnings())
	if t.inputs.cgroupsErr != "" {
		adjustments = append(adjustments, t.inputs.cgroupsErr)
	}
	inv.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonChangePending, strings.Join(next.Waiting(t.offer, usage), "; "))
	inv.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonOfferAdjusted, strings.Join(adjustments, "; "))
	inv.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonHugepagesNotProvisioned, inv.poolShortfall(usage))
	return listErr
}

// publishOffer gives the state store a [placement.Placer] for the offer and the retiring devices, and then publishes
// the offer. This order ensures that the daemon can prepare a claim on any device that the scheduler can see.
func (inv *Inventory) publishOffer(ctx context.Context, offer *offer.Offer, store *state.Store) error {
	// SetPlacer also writes the node state to the roster. If that fails, publish the offer anyway, because the
	// reconciler's next pass writes the node state again.
	if err := store.SetPlacer(placement.NewPlacer(inv.target.machine, offer, inv.state.Retiring...)); err != nil {
		klog.FromContext(ctx).Error(err, "Failed to pass on a change of the node's CPUs")
	}
	first := !inv.publisher.started()
	if err := inv.publisher.publish(ctx, inv.ordered(offer)); err != nil {
		return fmt.Errorf("publish the slices: %w", err)
	}
	if first {
		store.MarkPublished()
	}
	klog.FromContext(ctx).Info("Published", "devices", len(offer.Devices),
		"retiring", len(inv.state.Retiring), "reservedCPUs", offer.Reserved.String())
	return nil
}

func (inv *Inventory) usage() transition.Usage { return placement.UsageOf(inv.Ledger.Records()) }
