package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/controller/claimtemplate"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// Validator refuses ResourceClaims, ResourceClaimTemplates and DeviceClasses that
// this driver could never serve as they are written.
type Validator struct {
	// Classes reads DeviceClasses. It must have no cache, because a class and its claims are
	// often applied together, and a cache might not have the class yet.
	Classes client.Reader
}

// Handle implements [admission.Handler]. It refuses an update only if the update adds a validation error that the
// stored object does not have. Otherwise an invalid object could never be deleted, because removing a finalizer is an
// update too.
func (v Validator) Handle(ctx context.Context, request admission.Request) admission.Response {
	faults, err := v.check(ctx, request.Kind.Kind, request.Object.Raw)
	if len(faults) > 0 && request.Operation == admissionv1.Update {
		var stored field.ErrorList
		stored, err = v.check(ctx, request.Kind.Kind, request.OldObject.Raw)
		faults = slices.DeleteFunc(faults, func(fault *field.Error) bool {
			return slices.ContainsFunc(stored, func(old *field.Error) bool { return old.ErrorBody() == fault.ErrorBody() })
		})
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the %s: %w", request.Kind.Kind, err))
	}
	if len(faults) == 0 {
		return admission.Allowed("")
	}
	kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	status := apierrors.NewInvalid(kind, request.Name, faults).Status()
	return admission.Response{Result: &status}
}

func (v Validator) check(ctx context.Context, kind string, data []byte) (faults field.ErrorList, err error) {
	spec := field.NewPath("spec")
	switch kind {
	case "ResourceClaim":
		var claim resourceapi.ResourceClaim
		if err = json.Unmarshal(data, &claim); err == nil {
			faults = v.checkClaim(ctx, claim.Spec.Devices, spec.Child("devices"))
		}
	case "ResourceClaimTemplate":
		var template resourceapi.ResourceClaimTemplate
		if err = json.Unmarshal(data, &template); err == nil {
			faults = v.checkClaim(ctx, template.Spec.Spec.Devices, spec.Child("spec", "devices"))
		}
	case "DeviceClass":
		var class resourceapi.DeviceClass
		if err = json.Unmarshal(data, &class); err == nil {
			for i, c := range class.Spec.Config {
				faults = append(faults, checkConfig(c.Opaque, config.InClass, spec.Child("config").Index(i))...)
			}
		}
	}
	return faults, err
}

func (v Validator) checkClaim(ctx context.Context, claim resourceapi.DeviceClaim, path *field.Path) field.ErrorList {
	var faults field.ErrorList
	for i, request := range claim.Requests {
		for j, option := range deviceclass.Options(request) {
			optionPath := path.Child("requests").Index(i).Child("exactly")
			if j < len(request.FirstAvailable) {
				optionPath = path.Child("requests").Index(i).Child("firstAvailable").Index(j)
			}
			if unknown := checkCapacityNames(option.Capacity, optionPath); len(unknown) > 0 && v.asksForDriver(ctx, option) {
				faults = append(faults, unknown...)
			}
		}
	}
	for i, c := range claim.Config {
		faults = append(faults, checkConfig(c.Opaque, config.InClaim, path.Child("config").Index(i))...)
	}
	return faults
}

// asksForDriver is like [claimtemplate.AsksForDriver], except that it logs an error and returns false if the
// DeviceClass cannot be read. This way, another driver's claim is never refused by mistake.
func (v Validator) asksForDriver(ctx context.Context, option resourceapi.DeviceSubRequest) bool {
	ours, err := claimtemplate.AsksForDriver(ctx, v.Classes, option)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Admitting a request whose capacities cannot be checked")
	}
	return ours
}

// checkCapacityNames returns an error for each requested capacity that no device of this driver can have. The error
// suggests the spelling that was probably meant.
func checkCapacityNames(capacity *resourceapi.CapacityRequirements, path *field.Path) (faults field.ErrorList) {
	if capacity == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(capacity.Requests)) {
		meant, ok := decode.Capacity(string(name))
		if !ok {
			meant = "cpu, memory or hugepages<Size>, such as hugepages2Mi"
		}
		if meant != string(name) {
			detail := v1alpha1.DriverName + " has no such capacity; write " + meant
			faults = append(faults, field.Invalid(path.Child("capacity", "requests"), string(name), detail))
		}
	}
	return faults
}

func checkConfig(opaque *resourceapi.OpaqueDeviceConfiguration, in config.Source, path *field.Path) field.ErrorList {
	if opaque == nil || opaque.Driver != v1alpha1.DriverName {
		return nil
	}
	if err := config.CheckParameters(opaque.Parameters.Raw, in); err != nil {
		return field.ErrorList{field.Invalid(path.Child("opaque", "parameters"), field.OmitValueType{}, err.Error())}
	}
	return nil
}
