package claimtemplate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/deviceclass"
)

// RefusedError says why a pod gets no template until somebody changes something.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

func refuse(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

// CheckOtherClaims refuses a pod that has a claim of its own for this driver, and
// with a template would hold its resources twice.
func (s Store) CheckOtherClaims(ctx context.Context, pod *corev1.Pod) error {
	for _, entry := range pod.Spec.ResourceClaims {
		if entry.Name == v1alpha1.PodClaimName {
			continue
		}
		spec, err := s.specOf(ctx, pod.Namespace, entry)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read the pod's claim %q: %w", entry.Name, err)
		}
		for _, request := range spec.Devices.Requests {
			for _, option := range deviceclass.Options(request) {
				if ok, err := AsksForDriver(ctx, s.Client, option); err != nil {
					return err
				} else if ok {
					return refuse("its claim %q asks for %s already; remove that claim, or the label", entry.Name, option.DeviceClassName)
				}
			}
		}
	}
	return nil
}

func (s Store) specOf(ctx context.Context, namespace string, entry corev1.PodResourceClaim) (resourceapi.ResourceClaimSpec, error) {
	switch {
	case entry.ResourceClaimName != nil:
		var claim resourceapi.ResourceClaim
		err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: *entry.ResourceClaimName}, &claim)
		return claim.Spec, err
	case entry.ResourceClaimTemplateName != nil:
		var template resourceapi.ResourceClaimTemplate
		err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: *entry.ResourceClaimTemplateName}, &template)
		return template.Spec.Spec, err
	}
	return resourceapi.ResourceClaimSpec{}, nil // the API server will refuse the pod
}

// checkRequests keeps the controller's rights from serving a pod's author, who
// can write any class and any spec into the pod's annotations.
func checkRequests(ctx context.Context, classes client.Reader, requests []resourceapi.DeviceRequest) error {
	for _, request := range requests {
		if e := request.Exactly; e != nil && e.AdminAccess != nil {
			return refuse("request %q has adminAccess; write such a claim yourself", request.Name)
		}
		for _, option := range deviceclass.Options(request) {
			if ok, err := AsksForDriver(ctx, classes, option); err != nil {
				return err
			} else if !ok {
				return refuse("there is no DeviceClass %q that requires device.driver == %q; name one that does", option.DeviceClassName, v1alpha1.DriverName)
			}
		}
	}
	return nil
}
