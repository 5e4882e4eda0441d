package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

const (
	kindClaim    = "ResourceClaim"
	kindTemplate = "ResourceClaimTemplate"
	kindClass    = "DeviceClass"
)

// Input is the claims that [Run] tries on a simulated node, with the DeviceClasses that they may name. [Input.Add]
// fills it from the objects of the user's manifests.
type Input struct {
	// Config is the node's configuration, whose pools, roles and reclaimed time decide which DeviceClasses exist.
	Config v1alpha1.NodeConfig
	// Claims are the claims to try, in the order of the user's manifests. Each is valid, has the API server's defaults,
	// and is not allocated.
	Claims []*resourceapi.ResourceClaim
	// Classes are the DeviceClasses that the manifests define.
	Classes []*resourceapi.DeviceClass
}

// Add adds a ResourceClaim, one claim made from a ResourceClaimTemplate, or a DeviceClass to the input, and ignores
// objects of other kinds. It returns an error, and adds nothing, if the API server would refuse the object or this
// driver would not understand it.
func (in *Input) Add(object manifest.Object) error {
	kind, ok := kindOf(object)
	switch version := resourceapi.SchemeGroupVersion.String(); {
	case !ok:
		return nil
	case object.Kind != kind:
		return object.Errorf("unknown kind %.40q; did you mean %s?", object.Kind, kind)
	case object.APIVersion != version:
		return object.Errorf("a %s has apiVersion %.40q; write %s", kind, object.APIVersion, version)
	case kind == kindClass:
		return in.addClass(object)
	case kind == kindTemplate:
		var template resourceapi.ResourceClaimTemplate
		if err := object.Decode(&template); err != nil {
			return err
		}
		return in.addClaim(object, template.ObjectMeta, template.Spec.Spec.Devices, "spec.spec.devices")
	}
	var claim resourceapi.ResourceClaim
	if err := object.Decode(&claim); err != nil {
		return err
	}
	return in.addClaim(object, claim.ObjectMeta, claim.Spec.Devices, "spec.devices")
}

// kindOf returns an object's kind if it is ResourceClaim, ResourceClaimTemplate or DeviceClass. For other kinds it
// returns false. If an object of the resource.k8s.io group misspells one of the three kinds, kindOf returns the right
// spelling, so that the caller can report the mistake. Ignoring a misspelt claim could make the other claims seem to
// fit.
func kindOf(object manifest.Object) (string, bool) {
	kinds := []string{kindClaim, kindTemplate, kindClass}
	if slices.Contains(kinds, object.Kind) {
		return object.Kind, true
	}
	if !strings.HasPrefix(object.APIVersion, resourceapi.GroupName+"/") {
		return "", false
	}
	return decode.Closest(object.Kind, kinds)
}

// addClaim fills in a claim's defaults, validates the claim, and adds it to the input's Claims. The given path, such as
// "spec.devices", says where the claim is in the object o, for error messages.
func (in *Input) addClaim(o manifest.Object, meta metav1.ObjectMeta, claim resourceapi.DeviceClaim, path string) error {
	deviceclass.SetDefaults(&claim)
	if err := refusal(o, meta, validateClaim(claim, field.NewPath(path))); err != nil {
		return err
	}
	in.Claims = append(in.Claims, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(meta.Name, meta.GenerateName), Namespace: meta.Namespace},
		Spec:       resourceapi.ResourceClaimSpec{Devices: claim},
	})
	return nil
}

func (in *Input) addClass(object manifest.Object) error {
	class := &resourceapi.DeviceClass{}
	if err := object.Decode(class); err != nil {
		return err
	}
	if err := refusal(object, class.ObjectMeta, validateClass(class.Spec, field.NewPath("spec"))); err != nil {
		return err
	}
	// A class replaces an earlier class of the same name, as with kubectl apply.
	in.Classes = slices.DeleteFunc(in.Classes, func(c *resourceapi.DeviceClass) bool { return c.Name == class.Name })
	in.Classes = append(in.Classes, class)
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
	return object.Errorf("%s %.80q: %.1000s%s", object.Kind, cmp.Or(meta.Name, meta.GenerateName), errs[0].Error(), more)
}
