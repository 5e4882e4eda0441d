package simulate

import (
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// definitions has the ResourceClaims, ResourceClaimTemplates and DeviceClasses of the user's manifests.
type definitions struct {
	classes []*resourceapi.DeviceClass
	// selectors has the selectors of those classes, by class name.
	selectors map[string][]resourceapi.DeviceSelector
	// all has the claims and templates in the order of the files.
	all []definition
	// claims has the same, by kind, namespace and name.
	claims map[manifest.ID][]definition
	// namespaces has, by kind and name, a namespace in which there is such a claim or template.
	namespaces map[manifest.ID]string
}

// definition is a ResourceClaim or a ResourceClaimTemplate.
type definition struct {
	id manifest.ID
	// position is the object's index among all objects of the files.
	position int
	claim    Claim
}

// definitionsIn collects the [definitions] among the given objects. It returns an error if the API server would refuse
// one, or this driver would not understand it.
func definitionsIn(objects []manifest.Object) (*definitions, error) {
	d := &definitions{
		selectors: map[string][]resourceapi.DeviceSelector{},
		claims:    map[manifest.ID][]definition{}, namespaces: map[manifest.ID]string{},
	}
	for position, object := range objects {
		if err := d.add(object, position); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *definitions) add(object manifest.Object, position int) error {
	kind, ok := kindOf(object)
	switch version := resourceapi.SchemeGroupVersion.String(); {
	case !ok:
		return nil
	case object.Kind != kind:
		return object.Errorf("unknown kind %.40q; did you mean %s?", object.Kind, kind)
	case object.APIVersion != version:
		return object.Errorf("a %s has apiVersion %.40q; write %s", kind, object.APIVersion, version)
	case kind == manifest.KindClass:
		return d.addClass(object)
	case kind == manifest.KindTemplate:
		var template resourceapi.ResourceClaimTemplate
		if err := object.Decode(&template); err != nil {
			return err
		}
		return d.addClaim(object, position, template.ObjectMeta, template.Spec.Spec.Devices, "spec.spec.devices")
	}
	var claim resourceapi.ResourceClaim
	if err := object.Decode(&claim); err != nil {
		return err
	}
	return d.addClaim(object, position, claim.ObjectMeta, claim.Spec.Devices, "spec.devices")
}

// kindOf returns an object's kind if it is ResourceClaim, ResourceClaimTemplate or DeviceClass. For other kinds it
// returns false. If an object of the resource.k8s.io group misspells one of the three kinds, kindOf returns the right
// spelling, so that the caller can report the mistake. Ignoring a misspelt claim could make the other claims seem to
// fit.
func kindOf(object manifest.Object) (string, bool) {
	kinds := []string{manifest.KindClaim, manifest.KindTemplate, manifest.KindClass}
	if slices.Contains(kinds, object.Kind) {
		return object.Kind, true
	}
	if !strings.HasPrefix(object.APIVersion, resourceapi.GroupName+"/") {
		return "", false
	}
	return decode.Closest(object.Kind, kinds)
}

// addClaim fills in a claim's defaults, validates the claim, and adds it. The given path, such as "spec.devices", says
// where the claim is in the object o, for error messages.
func (d *definitions) addClaim(
	o manifest.Object, position int, meta metav1.ObjectMeta, devices resourceapi.DeviceClaim, path string,
) error {
	deviceclass.SetDefaults(&devices)
	if err := refusal(o, meta, validateClaim(devices, field.NewPath(path))); err != nil {
		return err
	}
	id := o.ID()
	claim := definition{id, position, Claim{
		ResourceClaim: claimFrom(id, resourceapi.ResourceClaimSpec{Devices: devices}), Single: id.Kind == manifest.KindClaim,
	}}
	d.claims[id], d.all = append(d.claims[id], claim), append(d.all, claim)
	d.namespaces[manifest.ID{Kind: id.Kind, Name: id.Name}] = id.Namespace
	return nil
}

func claimFrom(id manifest.ID, spec resourceapi.ResourceClaimSpec) *resourceapi.ResourceClaim {
	return &resourceapi.ResourceClaim{Name: id.Name, Namespace: id.Namespace, Spec: spec}
}

// find returns the claim or template that the object at a position in the files refers to.
//
// An object without a namespace gets one when it is applied, so it may be in any. If the files define the claim several
// times, as when one file is given twice, the last definition before the position counts, or else the first.
func (d *definitions) find(id manifest.ID, position int) (definition, bool) {
	if anywhere := (manifest.ID{Kind: id.Kind, Name: id.Name}); d.claims[id] == nil && id == anywhere {
		id.Namespace = d.namespaces[anywhere]
	} else if d.claims[id] == nil {
		id = anywhere
	}
	found := d.claims[id]
	if found == nil {
		return definition{}, false
	}
	before, _ := slices.BinarySearchFunc(found, position, func(c definition, p int) int { return c.position - p })
	return found[max(before-1, 0)], true
}

func (d *definitions) addClass(object manifest.Object) error {
	class := &resourceapi.DeviceClass{}
	if err := object.Decode(class); err != nil {
		return err
	}
	if err := refusal(object, class.ObjectMeta, validateClass(class.Spec, field.NewPath("spec"))); err != nil {
		return err
	}
	// A class replaces an earlier class of the same name, as with kubectl apply.
	d.classes = slices.DeleteFunc(d.classes, func(c *resourceapi.DeviceClass) bool { return c.Name == class.Name })
	d.classes, d.selectors[class.Name] = append(d.classes, class), class.Spec.Selectors
	return nil
}

// refusal returns the error with which an invalid object is refused, or nil if the object is valid. The caller passes
// the errors that it found in the object's spec, and refusal adds any errors in the object's name. The result quotes
// the first error and counts the rest.
func refusal(object manifest.Object, meta metav1.ObjectMeta, specErrs field.ErrorList) error {
	errs := append(validateMeta(meta), specErrs...)
	if len(errs) == 0 {
		return nil
	}
	more := ""
	if len(errs) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(errs)-1)
	}
	return object.Errorf("%s: %.1000s%s", object.ID(), errs[0].Error(), more)
}
