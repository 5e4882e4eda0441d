package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/node/preflight"
	"github.com/dranuma/dranuma/pkg/offer"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
)

// syncDelay is how soon the node's ResourceSlices are created again after the kubelet has deleted them, which it does
// whenever it starts. The default of Kubernetes' resourceslice package is 30 seconds.
const syncDelay = time.Second

// The slices are written for a mere change of their devices' order at most reorderBurst times in a row, and then once
// in each reorderEvery. Each write goes to every scheduler, and makes it try its Pending pods again.
const (
	reorderBurst = 10
	reorderEvery = 5 * time.Second
)

// maxSlicesBackoff limits the growing delay between reads of slices that do not show the offer yet.
const maxSlicesBackoff = time.Minute

// publisher keeps a node's slices in the API equal to the last offer that it was given.
type publisher struct {
	client   kubernetes.Interface
	nodeName string
	// controller writes the ResourceSlices. It is nil until the first offer is published.
	controller *resourceslice.Controller
	// devices are those of the last offer, in their order.
	devices  []offer.Device
	reorders *rate.Limiter
	// dropped holds an error once the API server has dropped a ResourceSlice field that the driver needs, which
	// means that a feature gate is off.
	dropped atomic.Pointer[error]
	// failed is the last error from writing the ResourceSlices.
	failed atomic.Pointer[error]
	// rereads says when to read the ResourceSlices again while failed is set.
	rereads backoff.Schedule
}

func (p *publisher) started() bool { return p.controller != nil }

func (p *publisher) stop() { p.controller.Stop() }

// gateError returns a [preflight.GateError] if the API server has dropped a field of a slice.
func (p *publisher) gateError() error { return ptr.Deref(p.dropped.Load(), nil) }

func (p *publisher) publish(ctx context.Context, offer *offer.Offer) (err error) {
	resources := offerslices.Resources(p.nodeName, offer)
	if p.devices = offer.Devices; p.started() {
		p.controller.Update(&resources)
		return nil
	}
	p.controller, err = resourceslice.StartController(ctx, resourceslice.Options{
		DriverName:   v1alpha1.DriverName,
		KubeClient:   p.client,
		Owner:        &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: p.nodeName},
		Resources:    &resources,
		SyncDelay:    new(syncDelay),
		ErrorHandler: p.handleError,
		// The default queue has a name, and so wakes up twice a second to update metrics that the daemon does not serve.
		Queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()),
	})
	return err
}

// reorder publishes an offer that differs from the last one only in the order of its devices. It does nothing if the
// order is the same, or if p.reorders allows no write now, so the caller must call it again from time to time.
func (p *publisher) reorder(ordered *offer.Offer, now time.Time) {
	sameName := func(a, b offer.Device) bool { return a.Name == b.Name }
	if p.started() && !slices.EqualFunc(ordered.Devices, p.devices, sameName) && p.reorders.AllowN(now, 1) {
		p.devices = ordered.Devices
		p.controller.Update(new(offerslices.Resources(p.nodeName, ordered)))
	}
}

func (p *publisher) handleError(ctx context.Context, err error, msg string) {
	klog.FromContext(ctx).Error(err, msg)
	p.failed.Store(new(fmt.Errorf("%s: %w", msg, err)))
	if fields, ok := errors.AsType[*resourceslice.DroppedFieldsError](err); ok {
		if err := preflight.Dropped(fields.DesiredSlice, fields.ActualSlice); err != nil {
			p.dropped.Store(&err)
		}
	}
}

// lastError returns the last error from writing the ResourceSlices, or nil if the offer has reached the API server
// since. [resourceslice.Controller] reports failures but not successes, so lastError reads the slices to find out.
func (p *publisher) lastError(ctx context.Context, offer *offer.Offer) error {
	last := p.failed.Load()
	if last == nil {
		return nil
	}
	if !p.rereads.Try(syncDelay, maxSlicesBackoff) {
		return *last
	}
	if published, _ := p.isPublished(ctx, offer); !published {
		return *last
	}
	p.rereads = backoff.Schedule{}
	p.failed.CompareAndSwap(last, nil)
	return nil
}

// isPublished reports whether the slices in the API have exactly the devices and capacities of the
// offer. Devices of the ignored tiers are not compared.
func (p *publisher) isPublished(ctx context.Context, offer *offer.Offer, ignored ...v1alpha1.Tier) (bool, error) {
	stored, err := p.list(ctx)
	if err != nil {
		return false, fmt.Errorf("list the node's slices: %w", err)
	}
	got, want := capacities{}, capacities{}
	for i := range stored {
		got.add(stored[i].Spec.Devices, ignored)
	}
	for _, slice := range offerslices.List(p.nodeName, offer).Items {
		want.add(slice.Spec.Devices, ignored)
	}
	return equality.Semantic.DeepEqual(got, want), nil
}

// capacities has the capacities of devices, by device name.
type capacities map[string]map[resourceapi.QualifiedName]resourceapi.DeviceCapacity

func (c capacities) add(devices []resourceapi.Device, ignored []v1alpha1.Tier) {
	for _, device := range devices {
		tier := ptr.Deref(device.Attributes[v1alpha1.AttributeTier].StringValue, "")
		if !slices.Contains(ignored, v1alpha1.Tier(tier)) {
			c[device.Name] = device.Capacity
		}
	}
}

// withdraw stops publishing, and deletes the node's slices.
func (p *publisher) withdraw(ctx context.Context) error {
	p.stop()
	stored, err := p.list(ctx)
	for i := 0; err == nil && i < len(stored); i++ {
		err = p.client.ResourceV1().ResourceSlices().Delete(ctx, stored[i].Name, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			err = nil
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("withdraw the slices: %w", err)
	}
	return nil
}

func (p *publisher) list(ctx context.Context) ([]resourceapi.ResourceSlice, error) {
	list, err := p.client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: fields.Set{
		resourceapi.ResourceSliceSelectorNodeName: p.nodeName,
		resourceapi.ResourceSliceSelectorDriver:   v1alpha1.DriverName,
	}.String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
