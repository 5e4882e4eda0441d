package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// The kinds of resource.k8s.io that conversions and simulations read.
const (
	KindClaim    = "ResourceClaim"
	KindTemplate = "ResourceClaimTemplate"
	KindClass    = "DeviceClass"
)

// knownClaim is a ResourceClaim or a ResourceClaimTemplate among the user's objects.
type knownClaim struct {
	object   Object
	requests []resourceapi.DeviceRequest
	// usesDriver says that it asks for this driver's devices.
	usesDriver bool
}

// Source returns the ResourceClaim or the ResourceClaimTemplate that an entry of a pod's spec.resourceClaims names.
func Source(claim corev1.PodResourceClaim, namespace string) ID {
	switch {
	case claim.ResourceClaimName != nil:
		return ID{KindClaim, namespace, *claim.ResourceClaimName}
	case claim.ResourceClaimTemplateName != nil:
		return ID{KindTemplate, namespace, *claim.ResourceClaimTemplateName}
	}
	return ID{KindTemplate, namespace, ""}
}

// claimsIn returns the ResourceClaims and ResourceClaimTemplates among the given objects.
func claimsIn(objects []Object) (map[ID]knownClaim, error) {
	paths := map[string][]string{KindClaim: {"spec"}, KindTemplate: {"spec", "spec"}}
	classes := map[string][]resourceapi.DeviceSelector{}
	for _, object := range objects {
		if object.Kind == KindClass && object.GroupVersionKind().Group == resourceapi.GroupName {
			var spec resourceapi.DeviceClassSpec
			if err := object.peek(&spec, "spec"); err != nil {
				return nil, err
			}
			classes[object.ID().Name] = spec.Selectors
		}
	}
	claims := map[ID]knownClaim{}
	for _, object := range objects {
		path, ok := paths[object.Kind]
		if !ok || object.GroupVersionKind().Group != resourceapi.GroupName {
			continue
		}
		var spec resourceapi.ResourceClaimSpec
		if err := object.peek(&spec, path...); err != nil {
			return nil, err
		}
		claims[object.ID()] = knownClaim{object, spec.Devices.Requests, UsesDriver(spec.Devices.Requests, classes)}
	}
	return claims, nil
}

// UsesDriver reports whether one of a claim's requests asks for this driver's devices. The map classes has, by class
// name, the selectors of the DeviceClasses that the user's manifests define.
func UsesDriver(requests []resourceapi.DeviceRequest, classes map[string][]resourceapi.DeviceSelector) bool {
	for _, request := range requests {
		for _, option := range deviceclass.Options(request) {
			class := option.DeviceClassName
			if deviceclass.Selects(class, slices.Concat(option.Selectors, classes[class])) {
				return true
			}
		}
	}
	return false
}

// alignedTemplates returns the ResourceClaimTemplates that a pod is to be aligned with, as far as they are among the
// known ones. They are decoded strictly, because a field that the copy lacked would be lost.
func alignedTemplates(
	pod corev1.PodTemplateSpec, namespace string, claims map[ID]knownClaim,
) (all []resourceapi.ResourceClaimTemplate, _ error) {
	for _, name := range convert.TemplatesNeeded(pod) {
		if known, ok := claims[ID{KindTemplate, namespace, name}]; ok {
			var template resourceapi.ResourceClaimTemplate
			if err := known.object.Decode(&template); err != nil {
				return nil, err
			}
			all = append(all, template)
		}
	}
	return all, nil
}
