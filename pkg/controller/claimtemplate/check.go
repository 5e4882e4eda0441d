package claimtemplate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// RefusedError says why the controller will not create a ResourceClaimTemplate for a pod. Retrying does not help: a
// user has to change the pod or another object.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

func refuse(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

// AsksForDriver reports whether one option of a device request can get only devices of this driver. An option is the
// request's field "exactly", or one entry of its list "firstAvailable".
//
// AsksForDriver first passes the option's class name and selectors to [deviceclass.Selects]. If they do not select this
// driver, it reads the DeviceClass and checks the class's selectors. If that class does not exist, the result is false,
// with no error.
func AsksForDriver(ctx context.Context, classes client.Reader, option resourceapi.DeviceSubRequest) (bool, error) {
	name := option.DeviceClassName
	if deviceclass.Selects(name, option.Selectors) {
		return true, nil
	}
	var class resourceapi.DeviceClass
	if err := classes.Get(ctx, client.ObjectKey{Name: name}, &class); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read DeviceClass %q: %w", name, err)
	}
	return deviceclass.Selects(name, class.Spec.Selectors), nil
}

// CheckOtherClaims returns a [RefusedError] if a pod's author has already given the pod a claim for this driver.
// Conversion would add a second claim, and the pod would get its CPUs and memory twice. If the pod names a claim or
// ResourceClaimTemplate that does not exist yet, CheckOtherClaims ignores that name. It also returns the
// [convert.ClaimWarnings] of the author's claims.
func (s Store) CheckOtherClaims(ctx context.Context, pod *corev1.Pod) (warnings []string, _ error) {
	for _, podClaim := range convert.OtherClaims(asTemplate(pod)) {
		requests, err := s.requestsOf(ctx, pod, podClaim)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read the pod's claim %q: %w", podClaim.Name, err)
		}
		warnings = append(warnings, convert.ClaimWarnings(podClaim.Name, requests)...)
		for _, request := range requests {
			for _, option := range deviceclass.Options(request) {
				if ok, err := AsksForDriver(ctx, s.Client, option); err != nil {
					return nil, err
				} else if ok {
					return nil, refuse("its claim %q asks for %s already; remove that claim, or the label",
						podClaim.Name, option.DeviceClassName)
				}
			}
		}
	}
	return warnings, nil
}

// requestsOf reads the device requests of the claim or template that a pod refers to.
func (s Store) requestsOf(
	ctx context.Context, pod *corev1.Pod, podClaim corev1.PodResourceClaim,
) ([]resourceapi.DeviceRequest, error) {
	if name := podClaim.ResourceClaimName; name != nil {
		var claim resourceapi.ResourceClaim
		err := s.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: *name}, &claim)
		return claim.Spec.Devices.Requests, err
	}
	if name := podClaim.ResourceClaimTemplateName; name != nil {
		var template resourceapi.ResourceClaimTemplate
		err := s.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: *name}, &template)
		return template.Spec.Spec.Devices.Requests, err
	}
	return nil, nil // podClaim names neither a claim nor a template, so the API server will refuse the pod
}

// checkRequests refuses requests for admin access or for another driver's devices. Templates are built from pod
// annotations, in which a pod's author can write any DeviceClass and any claim spec. Without this check, the author
// could use the controller's permissions to create any ResourceClaimTemplate. The requests named in "copied" pass.
func checkRequests(
	ctx context.Context, classes client.Reader, requests []resourceapi.DeviceRequest, copied []string,
) error {
	for _, request := range requests {
		if slices.Contains(copied, request.Name) {
			continue
		}
		if e := request.Exactly; e != nil && ptr.Deref(e.AdminAccess, false) {
			return refuse("request %q has adminAccess; write such a claim yourself", request.Name)
		}
		for _, option := range deviceclass.Options(request) {
			if ok, err := AsksForDriver(ctx, classes, option); err != nil {
				return err
			} else if !ok {
				return refuse("there is no DeviceClass %q that requires device.driver == %q; name one that does",
					option.DeviceClassName, v1alpha1.DriverName)
			}
		}
	}
	return nil
}
