// Package inventory is the slice controller: it works out what the node offers,
// and keeps that published as ResourceSlices.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/publish"
	"github.com/dranuma/dranuma/pkg/topology"
)

// syncDelay is how soon slices come back after the kubelet has deleted them,
// which it does whenever it starts. The library's default is 30 seconds.
const syncDelay = time.Second

// Options say where an [Inventory] comes from.
type Options struct {
	NodeName, HostRoot, ConfigFile string
	Client                         kubernetes.Interface
}

// Inventory is what one node offers.
type Inventory struct {
	Options
	config v1alpha1.NodeConfig
	stock  atomic.Pointer[assign.Stock]
	known  chan struct{}
}

// Take reads the machine and the config. That is enough to keep pods on their
// CPUs, which must not wait for the API server.
func Take(opts Options) (*Inventory, error) {
	cfg, err := config.LoadNode(opts.ConfigFile)
	if err != nil {
		return nil, err
	}
	machine, err := topology.Read(opts.HostRoot)
	if err != nil {
		return nil, err
	}
	inv := &Inventory{Options: opts, config: cfg, known: make(chan struct{})}
	return inv, inv.compute(machine, allocatable.Kubelet{})
}

// Stock returns what the node offers now.
func (inv *Inventory) Stock() *assign.Stock { return inv.stock.Load() }

// Known is closed once the stock allows for the kubelet's reservations, and so
// is fit for placing claims.
func (inv *Inventory) Known() <-chan struct{} { return inv.known }

func (inv *Inventory) compute(machine *topology.Machine, kubelet allocatable.Kubelet) error {
	offer, err := allocatable.Compute(machine, inv.config, kubelet)
	if err != nil {
		return err
	}
	inv.stock.Store(assign.NewStock(machine, offer))
	return nil
}

// contact returns the Node, once the API server has shown that it can take the
// driver's slices.
func (inv *Inventory) contact(ctx context.Context) (node *corev1.Node, err error) {
	err = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		err := preflight.Gates(ctx, inv.Client, inv.NodeName)
		if gate := (*preflight.GateError)(nil); errors.As(err, &gate) {
			return false, errors.Join(err, inv.withdraw(ctx))
		}
		if err == nil {
			node, err = inv.Client.CoreV1().Nodes().Get(ctx, inv.NodeName, metav1.GetOptions{})
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Waiting for the API server")
		}
		return err == nil, nil
	})
	return node, err
}

// Run keeps the slices published until ctx ends, and leaves them in place then,
// so that a restart does not disturb scheduling.
func (inv *Inventory) Run(ctx context.Context) error {
	node, err := inv.contact(ctx)
	if err == nil {
		err = inv.compute(inv.Stock().Machine, allocatable.KubeletOf(node))
	}
	if err != nil {
		return err
	}
	close(inv.known)
	stock := inv.Stock()
	klog.FromContext(ctx).Info("Took inventory", "devices", len(stock.Offer.Devices), "reservedCPUs", stock.Offer.Reserved.String(),
		"warnings", slices.Concat(stock.Machine.Warnings, stock.Offer.Warnings))

	dropped := make(chan error, 1)
	controller, err := resourceslice.StartController(ctx, resourceslice.Options{
		DriverName: v1alpha1.DriverName,
		KubeClient: inv.Client,
		Owner:      &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: inv.NodeName},
		Resources:  new(publish.Resources(inv.NodeName, stock.Offer)),
		SyncDelay:  new(syncDelay),
		ErrorHandler: func(ctx context.Context, err error, msg string) {
			klog.FromContext(ctx).Error(err, msg)
			var fields *resourceslice.DroppedFieldsError
			if errors.As(err, &fields) && slices.Contains(fields.DisabledFeatures(), preflight.ErrNoConsumableCapacity.Gate) {
				select {
				case dropped <- preflight.ErrNoConsumableCapacity:
				default:
				}
			}
		},
	})
	if err != nil {
		return fmt.Errorf("start the slice controller: %w", err)
	}
	select {
	case <-ctx.Done():
		controller.Stop()
		return nil
	case err := <-dropped:
		// The stripped slice was stored all the same.
		controller.Stop()
		return errors.Join(err, inv.withdraw(ctx))
	}
}

// withdraw deletes the node's slices.
func (inv *Inventory) withdraw(ctx context.Context) error {
	client := inv.Client.ResourceV1().ResourceSlices()
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: fields.Set{
		resourceapi.ResourceSliceSelectorNodeName: inv.NodeName,
		resourceapi.ResourceSliceSelectorDriver:   v1alpha1.DriverName,
	}.String()})
	for i := 0; err == nil && i < len(list.Items); i++ {
		if err = client.Delete(ctx, list.Items[i].Name, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
			err = nil
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("withdraw the slices: %w", err)
	}
	return nil
}
