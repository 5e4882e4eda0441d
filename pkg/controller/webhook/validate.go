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
	"github.com/dranuma/dranuma/pkg/claimtemplate"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/deviceclass"
	"github.com/dranuma/dranuma/pkg/spelling"
)

// Validator refuses ResourceClaims, ResourceClaimTemplates and DeviceClasses that
// this driver could never serve as they are written.
type Validator struct {
	// Classes must have no cache: a class and its claims are often applied together.
	Classes client.Reader
}

// Handle implements [admission.Handler]. An update is refused only for faults that
// it adds, so that a stored object can always lose its finalizers.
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
	status := apierrors.NewInvalid(schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}, request.Name, faults).Status()
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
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
				faults = append(faults, checkConfig(c.Opaque, spec.Child("config").Index(i))...)
			}
		}
	}
	return faults, err
}

func (v Validator) checkClaim(ctx context.Context, claim resourceapi.DeviceClaim, path *field.Path) (faults field.ErrorList) {
	for i, request := range claim.Requests {
		for j, option := range deviceclass.Options(request) {
			optionPath := path.Child("requests").Index(i).Child("exactly")
			if j < len(request.FirstAvailable) {
				optionPath = path.Child("requests").Index(i).Child("firstAvailable").Index(j)
			}
			if unknown := checkCapacityNames(option.Capacity, optionPath); len(unknown) > 0 && v.ours(ctx, option) {
				faults = append(faults, unknown...)
			}
		}
	}
	for i, c := range claim.Config {
		faults = append(faults, checkConfig(c.Opaque, path.Child("config").Index(i))...)
	}
	return faults
}

// ours says no on an error, since the class may be another driver's.
func (v Validator) ours(ctx context.Context, option resourceapi.DeviceSubRequest) bool {
	ours, err := claimtemplate.AsksForDriver(ctx, v.Classes, option)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Admitting a request whose capacities cannot be checked")
	}
	return ours
}

// checkCapacityNames finds the names that no device of this driver has.
func checkCapacityNames(capacity *resourceapi.CapacityRequirements, path *field.Path) (faults field.ErrorList) {
	if capacity == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(capacity.Requests)) {
		meant, ok := spelling.Capacity(string(name))
		if !ok {
			meant = "cpu, memory or hugepages<Size>, such as hugepages2Mi"
		}
		if meant != string(name) {
			faults = append(faults, field.Invalid(path.Child("capacity", "requests"), string(name), v1alpha1.DriverName+" has no such capacity; write "+meant))
		}
	}
	return faults
}

func checkConfig(opaque *resourceapi.OpaqueDeviceConfiguration, path *field.Path) field.ErrorList {
	if opaque == nil || opaque.Driver != v1alpha1.DriverName {
		return nil
	}
	if err := config.CheckParameters(opaque.Parameters.Raw); err != nil {
		return field.ErrorList{field.Invalid(path.Child("opaque", "parameters"), field.OmitValueType{}, err.Error())}
	}
	return nil
}
