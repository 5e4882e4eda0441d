package manifest

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

const (
	claimKind    = "ResourceClaim"
	templateKind = "ResourceClaimTemplate"
)

// Conversion is the result of [Convert].
type Conversion struct {
	// Objects holds all input objects, converted or not, in their original order. Each new ResourceClaimTemplate comes
	// just before the first workload that names it.
	Objects []Object
	// Refusals has the reason for each pod that cannot be converted.
	Refusals []error
	Warnings []string
}

// reference identifies a ResourceClaim or a ResourceClaimTemplate.
type reference struct{ kind, namespace, name string }

// knownClaim is a ResourceClaim or a ResourceClaimTemplate among the user's objects.
type knownClaim struct {
	object Object
	// usesDriver says that it asks for this driver's devices.
	usesDriver bool
}

// Convert uses [convert.Pod] to give claims to the pods and workloads among the given objects, and keeps all other
// objects. A pod that cannot be converted stays as it is, and the reason goes into the result's Refusals. An error
// means that an object is malformed.
func Convert(objects []Object, options convert.Options) (Conversion, error) {
	var m Conversion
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
			_, err = object.standalone() // A malformed object is bad input, even if it only passes through.
		}
		if err != nil {
			return m, err
		}
		m.Objects = append(m.Objects, object)
	}
	return m, nil
}

// convert returns the workload's object with its pod rewritten to use a claim. It returns the object unchanged if the
// pod cannot be converted. The given map holds the ResourceClaims and ResourceClaimTemplates known so far (see
// [claimsIn]). If the rewritten pod needs a ResourceClaimTemplate that is not in the map, convert adds that template to
// the map and to m.Objects.
func (m *Conversion) convert(w workload, claims map[reference]knownClaim, options convert.Options) (Object, error) {
	name := fmt.Sprintf("%s %.80q", w.object.Kind, cmp.Or(w.meta.Name, w.meta.GenerateName))
	warn := func(format, subject string) {
		m.Warnings = append(m.Warnings, w.object.Errorf(format, name, subject).Error())
	}
	for _, annotation := range convert.Annotations {
		if _, ok := w.meta.Annotations[annotation]; ok && len(w.path) > 0 && w.pod.Annotations[annotation] == "" {
			warn("%s: the annotation %s has no effect here; move it to the pod template", annotation)
		}
	}
	for _, claim := range convert.OtherClaims(w.pod) {
		// Leave the pod unchanged if its author already gave it a claim of this driver. Conversion would add a second claim
		// for the same containers, and the pod would take twice the CPUs that it needs.
		if claims[referenceOf(claim, w.meta.Namespace)].usesDriver {
			warn("%s stays as it is, since its claim %.63q uses the driver already", claim.Name)
			return w.object, nil
		}
	}
	templates, err := templatesFor(w, claims)
	if err != nil {
		return w.object, err
	}
	result, err := convert.Pod(w.pod, options, templates...)
	if err != nil {
		m.Refusals = append(m.Refusals, w.object.Errorf("%s cannot be converted: %w", name, err))
		return w.object, nil
	}
	for _, warning := range result.Warnings {
		warn("%s: %s", warning)
	}
	for _, resource := range result.Resources {
		warn("%s: the alignment with %s is certain only on nodes where one NUMA node has all of its devices; "+
			"on others, give each NUMA node's devices a resource name of their own", resource)
	}
	needed := reference{templateKind, w.meta.Namespace, result.Needs.Name}
	if _, present := claims[needed]; !present {
		claims[needed], result.Needs.Namespace = knownClaim{usesDriver: true}, needed.namespace
		template, err := templateObject(result.Needs)
		if err != nil {
			return w.object, err
		}
		m.Objects = append(m.Objects, template)
	}
	return w.object.edit(w.pod, result.Pod, w.path...)
}

// templatesFor returns the ResourceClaimTemplates that a workload is to be aligned with, as far as they are among the
// user's objects. They are decoded strictly, because a field that the copy lacked would be lost.
func templatesFor(w workload, claims map[reference]knownClaim) (all []resourceapi.ResourceClaimTemplate, _ error) {
	for _, name := range convert.TemplatesNeeded(w.pod) {
		if known, ok := claims[reference{templateKind, w.meta.Namespace, name}]; ok {
			var template resourceapi.ResourceClaimTemplate
			if err := known.object.Decode(&template); err != nil {
				return nil, err
			}
			all = append(all, template)
		}
	}
	return all, nil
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

// claimsIn returns the ResourceClaims and ResourceClaimTemplates among the given objects.
func claimsIn(objects []Object) (map[reference]knownClaim, error) {
	paths := map[string][]string{claimKind: {"spec"}, templateKind: {"spec", "spec"}}
	classes := map[string][]resourceapi.DeviceSelector{}
	for _, object := range objects {
		if object.Kind == "DeviceClass" && object.GroupVersionKind().Group == resourceapi.GroupName {
			var meta metadata
			var spec resourceapi.DeviceClassSpec
			if err := cmp.Or(object.peek(&meta, "metadata"), object.peek(&spec, "spec")); err != nil {
				return nil, err
			}
			classes[meta.Name] = spec.Selectors
		}
	}
	claims := map[reference]knownClaim{}
	for _, object := range objects {
		path, ok := paths[object.Kind]
		if !ok || object.GroupVersionKind().Group != resourceapi.GroupName {
			continue
		}
		var meta metadata
		var spec resourceapi.ResourceClaimSpec
		if err := cmp.Or(object.peek(&meta, "metadata"), object.peek(&spec, path...)); err != nil {
			return nil, err
		}
		claims[reference{object.Kind, meta.Namespace, meta.Name}] = knownClaim{object, usesDriver(spec, classes)}
	}
	return claims, nil
}

// usesDriver reports whether a claim asks for this driver's devices. The map classes has, by class name, the selectors
// of the DeviceClasses that the user's manifests define.
func usesDriver(claim resourceapi.ResourceClaimSpec, classes map[string][]resourceapi.DeviceSelector) bool {
	for _, request := range claim.Devices.Requests {
		for _, option := range deviceclass.Options(request) {
			class := option.DeviceClassName
			if deviceclass.Selects(class, slices.Concat(option.Selectors, classes[class])) {
				return true
			}
		}
	}
	return false
}
