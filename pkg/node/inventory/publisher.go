package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/publish"
)

// syncDelay is how soon slices come back after the kubelet has deleted them,
// which it does whenever it starts. The library's default is 30 seconds.
const syncDelay = time.Second

// publisher keeps a node's slices as they should be, once it has an offer.
type publisher struct {
	client     kubernetes.Interface
	nodeName   string
	controller *resourceslice.Controller
	dropped    atomic.Pointer[error]
	refused    atomic.Pointer[error]
}

func (p *publisher) started() bool { return p.controller != nil }

func (p *publisher) stop() { p.controller.Stop() }

// err returns a [preflight.GateError] once the API server has dropped a field.
func (p *publisher) err() error {
	if err := p.dropped.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *publisher) publish(ctx context.Context, offer *allocatable.Offer) (err error) {
	resources := publish.Resources(p.nodeName, offer)
	if p.started() {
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
	})
	return err
}

func (p *publisher) handleError(ctx context.Context, err error, msg string) {
	klog.FromContext(ctx).Error(err, msg)
	p.refused.Store(new(fmt.Errorf("%s: %w", msg, err)))
	if fields := (*resourceslice.DroppedFieldsError)(nil); errors.As(err, &fields) {
		if err := preflight.Dropped(fields.DesiredSlice, fields.ActualSlice); err != nil {
			p.dropped.Store(&err)
		}
	}
}

// refusal returns the controller's last error, unless it has since published the
// offer.
func (p *publisher) refusal(ctx context.Context, offer *allocatable.Offer) error {
	last := p.refused.Load()
	if last == nil {
		return nil
	}
	if visible, _ := p.visible(ctx, offer, func(string) bool { return false }); !visible {
		return *last
	}
	p.refused.CompareAndSwap(last, nil)
	return nil
}

// visible reports whether the API has the devices of the offer, and no others,
// but for those to ignore.
func (p *publisher) visible(ctx context.Context, offer *allocatable.Offer, ignore func(device string) bool) (bool, error) {
	stored, err := p.list(ctx)
	if err != nil {
		return false, fmt.Errorf("list the node's slices: %w", err)
	}
	var desired []resourceapi.ResourceSlice
	for _, slice := range publish.List(p.nodeName, offer).Items {
		desired = append(desired, *slice)
	}
	return equality.Semantic.DeepEqual(capacities(stored, ignore), capacities(desired, ignore)), nil
}

func capacities(slices []resourceapi.ResourceSlice, ignore func(string) bool) map[string]map[resourceapi.QualifiedName]resourceapi.DeviceCapacity {
	byDevice := map[string]map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{}
	for i := range slices {
		for _, device := range slices[i].Spec.Devices {
			if !ignore(device.Name) {
				byDevice[device.Name] = device.Capacity
			}
		}
	}
	return byDevice
}

// withdraw stops publishing, and deletes the node's slices.
func (p *publisher) withdraw(ctx context.Context) error {
	p.stop()
	stored, err := p.list(ctx)
	for i := 0; err == nil && i < len(stored); i++ {
		if err = p.client.ResourceV1().ResourceSlices().Delete(ctx, stored[i].Name, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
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
