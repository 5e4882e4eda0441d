package convert

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/deviceclass"
	"github.com/dranuma/dranuma/pkg/manifest"
)

const claimKind = "ResourceClaim"

// Manifests are converted objects.
type Manifests struct {
	// Objects are in their order, with each new template before its first user.
	Objects []manifest.Object
	// Refusals has the reason for each pod that cannot be converted.
	Refusals []error
	Warnings []string
}

// reference identifies a claim or a template.
type reference struct{ kind, namespace, name string }

// Objects converts the pods and workloads among objects, and keeps the rest. An
// error means that an object is malformed.
func Objects(objects []manifest.Object, options Options) (Manifests, error) {
	var m Manifests
	claims, err := claimsIn(objects)
	if err != nil {
		return m, err
	}
	for _, object := range objects {
		w, ok, err := workloadOf(object)
		if err == nil && ok {
			object, err = m.convert(w, claims, options)
		}
		if err == nil {
			err = object.Check()
		}
		if err != nil {
			return m, err
		}
		m.Objects = append(m.Objects, object)
	}
	return m, nil
}

// convert returns a workload's new object, and adds its template unless claims has it.
func (m *Manifests) convert(w workload, claims map[reference]bool, options Options) (manifest.Object, error) {
	name := fmt.Sprintf("%s %.80q", w.object.Kind, cmp.Or(w.meta.Name, w.meta.GenerateName))
	for _, annotation := range annotationNames {
		if _, ok := w.meta.Annotations[annotation]; ok && len(w.path) > 0 && w.pod.Annotations[annotation] == "" {
			m.Warnings = append(m.Warnings, w.object.Errorf("%s: the annotation %s has no effect here; move it to the pod template", name, annotation).Error())
		}
	}
	if i := slices.IndexFunc(w.pod.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool {
		return !isGenerated(c) && claims[referenceOf(c, w.meta.Namespace)]
	}); i >= 0 {
		m.Warnings = append(m.Warnings, w.object.Errorf("%s stays as it is, since its claim %.63q uses the driver already", name, w.pod.Spec.ResourceClaims[i].Name).Error())
		return w.object, nil
	}
	result, err := Pod(w.pod, options)
	if err != nil {
		m.Refusals = append(m.Refusals, w.object.Errorf("%s cannot be converted: %w", name, err))
		return w.object, nil
	}
	needed := reference{templateKind, w.meta.Namespace, result.Needs.Name}
	if _, present := claims[needed]; !present {
		claims[needed], result.Needs.Namespace = true, needed.namespace
		template, err := manifest.New(result.Needs)
		if err != nil {
			return w.object, err
		}
		m.Objects = append(m.Objects, template)
	}
	return w.object.Edit(w.pod, result.Pod, w.path...)
}

func referenceOf(claim corev1.PodResourceClaim, namespace string) reference {
	switch {
	case claim.ResourceClaimName != nil:
		return reference{claimKind, namespace, *claim.ResourceClaimName}
	case claim.ResourceClaimTemplateName != nil:
		return reference{templateKind, namespace, *claim.ResourceClaimTemplateName}
	}
	return reference{}
}

// claimsIn says of each claim and template whether it uses this driver.
func claimsIn(objects []manifest.Object) (map[reference]bool, error) {
	paths := map[string][]string{claimKind: {"spec"}, templateKind: {"spec", "spec"}}
	classes := map[string][]resourceapi.DeviceSelector{}
	for _, object := range objects {
		if object.Kind == "DeviceClass" && object.GroupVersionKind().Group == resourceapi.GroupName {
			var meta metadata
			var spec resourceapi.DeviceClassSpec
			if err := cmp.Or(object.Peek(&meta, "metadata"), object.Peek(&spec, "spec")); err != nil {
				return nil, err
			}
			classes[meta.Name] = spec.Selectors
		}
	}
	claims := map[reference]bool{}
	for _, object := range objects {
		path, ok := paths[object.Kind]
		if !ok || object.GroupVersionKind().Group != resourceapi.GroupName {
			continue
		}
		var meta metadata
		var spec resourceapi.ResourceClaimSpec
		if err := cmp.Or(object.Peek(&meta, "metadata"), object.Peek(&spec, path...)); err != nil {
			return nil, err
		}
		claims[reference{object.Kind, meta.Namespace, meta.Name}] = usesDriver(spec, classes)
	}
	return claims, nil
}

// usesDriver reports whether a claim asks for this driver's devices, given the
// selectors of the classes that are known. A pod that names such a claim of its
// own would, once converted, hold its CPUs twice.
func usesDriver(claim resourceapi.ResourceClaimSpec, classes map[string][]resourceapi.DeviceSelector) bool {
	return slices.ContainsFunc(claim.Devices.Requests, func(request resourceapi.DeviceRequest) bool {
		return slices.ContainsFunc(deviceclass.Options(request), func(option resourceapi.DeviceSubRequest) bool {
			return deviceclass.Selects(option.DeviceClassName, slices.Concat(option.Selectors, classes[option.DeviceClassName]))
		})
	})
}
