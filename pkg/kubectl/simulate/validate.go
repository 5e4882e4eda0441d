package simulate

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// maxAmount is the maximum amount that a request may ask of one capacity (4Pi). No device has as much, and the limit
// keeps the rounding of amounts from overflowing.
const maxAmount = 1 << 52

// problems collects the validation errors of one claim or DeviceClass. Most of its methods validate the part that they
// are named after, such as a request or a constraint.
type problems struct{ field.ErrorList }

func (p *problems) add(err *field.Error) { p.ErrorList = append(p.ErrorList, err) }

// invalid adds an error for the field at the given path, unless the list of details is empty. The details are what one
// of Kubernetes' validation functions found wrong with the field's value; only the first is used.
func (p *problems) invalid(path *field.Path, value string, details []string) {
	if len(details) > 0 {
		p.add(field.Invalid(path, value, details[0]))
	}
}

func (p *problems) limit(path *field.Path, count, most int) {
	if count > most {
		p.add(field.TooMany(path, count, most))
	}
}

// validateMeta validates the name of an object, or its generateName if it has no name.
func validateMeta(meta metav1.ObjectMeta) field.ErrorList {
	var p problems
	path := field.NewPath("metadata", "name")
	if name := cmp.Or(meta.Name, meta.GenerateName); name == "" {
		p.add(field.Required(path, ""))
	} else {
		p.invalid(path, name, apivalidation.NameIsDNSSubdomain(name, meta.Name == ""))
	}
	return p.ErrorList
}

func validateClass(spec resourceapi.DeviceClassSpec, path *field.Path) field.ErrorList {
	var p problems
	p.selectors(spec.Selectors, path.Child("selectors"))
	p.limit(path.Child("config"), len(spec.Config), resourceapi.DeviceConfigMaxSize)
	for i, c := range spec.Config {
		p.config(c.DeviceConfiguration, config.InClass, path.Child("config").Index(i))
	}
	return p.ErrorList
}

// validateClaim makes the API server's checks on a claim, and this driver's checks on amounts and opaque configs. The
// API server's checks are rewritten here because their code is in k8s.io/kubernetes, which is not meant to be imported.
// The generated validators of k8s.io/api are no substitute: they do not cover request names, counts or CEL expressions.
func validateClaim(claim resourceapi.DeviceClaim, path *field.Path) field.ErrorList {
	var p problems
	p.limit(path.Child("requests"), len(claim.Requests), resourceapi.DeviceRequestsMaxSize)
	p.limit(path.Child("constraints"), len(claim.Constraints), resourceapi.DeviceConstraintsMaxSize)
	p.limit(path.Child("config"), len(claim.Config), resourceapi.DeviceConfigMaxSize)
	if len(p.ErrorList) > 0 {
		return p.ErrorList // The checks below compare names pairwise, which is only cheap within these limits.
	}
	var names []string
	for i, request := range claim.Requests {
		names = p.request(request, names, path.Child("requests").Index(i))
	}
	for i, c := range claim.Constraints {
		p.references(c.Requests, names, path.Child("constraints").Index(i))
		p.constraint(c, path.Child("constraints").Index(i))
	}
	for i, c := range claim.Config {
		p.references(c.Requests, names, path.Child("config").Index(i))
		p.config(c.DeviceConfiguration, config.InClaim, path.Child("config").Index(i))
	}
	return p.ErrorList
}

// request validates one request of a claim. It takes the names of the claim's earlier requests and subrequests, and
// returns that list with this request's names added. The caller uses the list to check that constraints and configs
// refer only to requests that exist.
func (p *problems) request(request resourceapi.DeviceRequest, names []string, path *field.Path) []string {
	declare := func(parent, name string, path *field.Path) {
		p.invalid(path.Child("name"), name, content.IsDNS1123Label(name))
		if slices.Contains(names, parent+name) {
			p.add(field.Duplicate(path.Child("name"), name))
		}
		names = append(names, parent+name)
	}
	declare("", request.Name, path)
	switch count := len(request.FirstAvailable); {
	case (request.Exactly != nil) == (count > 0):
		p.add(field.Required(path, "write either exactly or firstAvailable"))
	case request.Exactly != nil:
		p.option(deviceclass.Options(request)[0], path.Child("exactly"))
	case count > resourceapi.FirstAvailableDeviceRequestMaxSize:
		p.limit(path.Child("firstAvailable"), count, resourceapi.FirstAvailableDeviceRequestMaxSize)
	default:
		for i, option := range request.FirstAvailable {
			declare(request.Name+"/", option.Name, path.Child("firstAvailable").Index(i))
			p.option(option, path.Child("firstAvailable").Index(i))
		}
	}
	return names
}

func (p *problems) option(option resourceapi.DeviceSubRequest, path *field.Path) {
	if option.DeviceClassName == "" {
		p.add(field.Required(path.Child("deviceClassName"), "write one such as "+v1alpha1.DriverName))
	} else {
		p.invalid(path.Child("deviceClassName"), option.DeviceClassName, content.IsDNS1123Subdomain(option.DeviceClassName))
	}
	p.count(option.AllocationMode, option.Count, path)
	p.selectors(option.Selectors, path.Child("selectors"))
	p.limit(path.Child("tolerations"), len(option.Tolerations), resourceapi.DeviceTolerationsMaxLength)
	if len(option.DerivedAttributes) > 0 {
		const detail = "needs the feature gate DRADerivedAttributes, which is not simulated"
		p.add(field.Forbidden(path.Child("derivedAttributes"), detail))
	}
	for _, name := range capacityNames(option) {
		amount, path := option.Capacity.Requests[name], path.Child("capacity", "requests", string(name))
		if amount.Sign() < 0 {
			p.add(field.Invalid(path, amount.String(), "must not be negative"))
		} else if amount.CmpInt64(maxAmount) > 0 {
			p.add(field.Invalid(path, amount.String(), "is more than the limit of 4Pi; check the unit"))
		}
	}
}

func (p *problems) count(mode resourceapi.DeviceAllocationMode, count int64, path *field.Path) {
	const exact, all = resourceapi.DeviceAllocationModeExactCount, resourceapi.DeviceAllocationModeAll
	switch {
	case mode != exact && mode != all:
		p.add(field.NotSupported(path.Child("allocationMode"), mode, []resourceapi.DeviceAllocationMode{exact, all}))
	case mode == all && count != 0:
		p.add(field.Invalid(path.Child("count"), count, "must be left out when allocationMode is All"))
	case count < 0:
		p.add(field.Invalid(path.Child("count"), count, "must be greater than zero"))
	}
}

func (p *problems) selectors(selectors []resourceapi.DeviceSelector, path *field.Path) {
	if len(selectors) > resourceapi.DeviceSelectorsMaxSize {
		p.limit(path, len(selectors), resourceapi.DeviceSelectorsMaxSize)
		return
	}
	for i, selector := range selectors {
		if path := path.Index(i).Child("cel"); selector.CEL == nil {
			p.add(field.Required(path, ""))
		} else {
			p.expression(selector.CEL.Expression, path.Child("expression"))
		}
	}
}

func (p *problems) expression(text string, path *field.Path) {
	if len(text) > resourceapi.CELSelectorExpressionMaxLength {
		p.add(field.TooLong(path, "", resourceapi.CELSelectorExpressionMaxLength))
		return
	}
	// Compile afresh, because the [expressions] cache does not estimate an expression's cost, which is checked below.
	compiled := cel.GetCompiler(celFeatures).CompileCELExpression(text, cel.Options{})
	if compiled.Error != nil {
		p.add(field.Invalid(path, field.OmitValueType{}, compiled.Error.Detail))
	} else if compiled.MaxCost > resourceapi.CELSelectorExpressionMaxCost {
		p.add(field.Forbidden(path, "exceeds the API server's limit of cost; simplify it"))
	}
}

// references checks the list of requests to which a constraint or config applies. Each entry must be one of the given
// names of the claim's requests, and must not be repeated.
func (p *problems) references(references, names []string, path *field.Path) {
	for i, name := range references {
		if path := path.Child("requests").Index(i); !slices.Contains(names, name) {
			p.add(field.NotSupported(path, name, names))
		} else if slices.Index(references, name) < i {
			p.add(field.Duplicate(path, name))
		}
	}
}

func (p *problems) constraint(c resourceapi.DeviceConstraint, path *field.Path) {
	if (c.MatchAttribute == nil) == (c.DistinctAttribute == nil) {
		p.add(field.Required(path, "write either matchAttribute or distinctAttribute"))
		return
	}
	attribute := string(*cmp.Or(c.MatchAttribute, c.DistinctAttribute))
	domain, id, _ := strings.Cut(attribute, "/")
	if len(content.IsDNS1123Subdomain(domain))+len(content.IsCIdentifier(id)) > 0 {
		p.add(field.Invalid(path, attribute, "must be an attribute with its domain, such as "+v1alpha1.AttributeNUMANode))
	}
}

func (p *problems) config(c resourceapi.DeviceConfiguration, source config.Source, path *field.Path) {
	switch path = path.Child("opaque"); {
	case c.Opaque == nil || c.Opaque.Driver == "" || !bytes.HasPrefix(c.Opaque.Parameters.Raw, []byte("{")):
		p.add(field.Required(path, "write a driver, and a mapping as its parameters"))
	case len(c.Opaque.Parameters.Raw) > resourceapi.OpaqueParametersMaxLength:
		p.add(field.TooLong(path.Child("parameters"), "", resourceapi.OpaqueParametersMaxLength))
	case c.Opaque.Driver == v1alpha1.DriverName:
		if err := config.CheckParameters(c.Opaque.Parameters.Raw, source); err != nil {
			p.add(field.Invalid(path.Child("parameters"), field.OmitValueType{}, err.Error()))
		}
	}
}
