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
	"github.com/dranuma/dranuma/pkg/manifest"
	"github.com/dranuma/dranuma/pkg/spelling"
)

const (
	kindClaim    = "ResourceClaim"
	kindTemplate = "ResourceClaimTemplate"
	kindClass    = "DeviceClass"
)

// Input is what a simulation takes from manifests.
type Input struct {
	// Config decides which classes the chart would install.
	Config v1alpha1.NodeConfig
	// Claims are in file order, defaulted, valid and not allocated.
	Claims  []*resourceapi.ResourceClaim
	Classes []*resourceapi.DeviceClass
}

// Add takes in a claim, one claim of a template, or a class, and ignores other
// kinds. It refuses what the API server would, and what this driver would not
// understand.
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
		return in.addClaim(object, template.ObjectMeta, template.Spec.Spec, field.NewPath("spec", "spec"))
	default:
		var claim resourceapi.ResourceClaim
		if err := object.Decode(&claim); err != nil {
			return err
		}
		return in.addClaim(object, claim.ObjectMeta, claim.Spec, field.NewPath("spec"))
	}
}

// kindOf returns the kind that an object is, or is a misspelling of. Ignoring a
// misspelt claim would make the others look as if they fit.
func kindOf(object manifest.Object) (string, bool) {
	kinds := []string{kindClaim, kindTemplate, kindClass}
	if slices.Contains(kinds, object.Kind) {
		return object.Kind, true
	}
	if !strings.HasPrefix(object.APIVersion, resourceapi.GroupName+"/") {
		return "", false
	}
	return spelling.Closest(object.Kind, kinds)
}

func (in *Input) addClaim(object manifest.Object, meta metav1.ObjectMeta, spec resourceapi.ResourceClaimSpec, path *field.Path) error {
	setDefaults(&spec.Devices)
	if err := refusal(object, meta, validateClaim(spec.Devices, path.Child("devices"))); err != nil {
		return err
	}
	in.Claims = append(in.Claims, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(meta.Name, meta.GenerateName), Namespace: meta.Namespace},
		Spec:       spec,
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
	// The last one wins, as with kubectl apply.
	in.Classes = slices.DeleteFunc(in.Classes, func(c *resourceapi.DeviceClass) bool { return c.Name == class.Name })
	in.Classes = append(in.Classes, class)
	return nil
}

// refusal returns the first fault of an object's name or spec, or nil.
func refusal(object manifest.Object, meta metav1.ObjectMeta, ofSpec field.ErrorList) error {
	errs := append(validateMeta(meta), ofSpec...)
	if len(errs) == 0 {
		return nil
	}
	more := ""
	if len(errs) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(errs)-1)
	}
	return object.Errorf("%s %.80q: %.1000s%s", object.Kind, cmp.Or(meta.Name, meta.GenerateName), errs[0].Error(), more)
}

// setDefaults does what the API server does, whose code cannot be imported.
func setDefaults(claim *resourceapi.DeviceClaim) {
	set := func(mode *resourceapi.DeviceAllocationMode, count *int64) {
		if *mode = cmp.Or(*mode, resourceapi.DeviceAllocationModeExactCount); *mode == resourceapi.DeviceAllocationModeExactCount {
			*count = cmp.Or(*count, 1)
		}
	}
	for _, request := range claim.Requests {
		if e := request.Exactly; e != nil {
			set(&e.AllocationMode, &e.Count)
		}
		for i := range request.FirstAvailable {
			set(&request.FirstAvailable[i].AllocationMode, &request.FirstAvailable[i].Count)
		}
	}
}
