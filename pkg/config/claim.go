package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
)

// Source says in which kind of object a ClaimConfig is written.
type Source = resourceapi.AllocationConfigSource

// An admin writes DeviceClasses, and anyone may write claims.
const (
	InClass = resourceapi.AllocationConfigSourceClass
	InClaim = resourceapi.AllocationConfigSourceClaim
)

const fieldTuning = "tuning"

// ErrTuningInClaim says why a claim's own config may not set tuning.
var ErrTuningInClaim = errors.New("only a DeviceClass may set tuning; remove it, " +
	"and name a class that has it, such as quiet." + v1alpha1.DriverName)

// withoutTuning decodes a ClaimConfig as if its tuning were empty, whatever that field holds.
var withoutTuning = decode.Decoder{
	SkipNullEntries: true, KeyRule: readKey,
	Rule: func(v decode.Value, t reflect.Type) (any, error) {
		if v.Path == fieldTuning {
			return v1alpha1.Tuning{}, nil
		}
		return readValue(v, t)
	},
}

// ForResult returns the ClaimConfig for one result of an allocation. It starts from the defaults, and overlays the
// opaque configs for this driver that apply to the result. If it fails, it returns the defaults with the error.
//
// A config applies if it lists the result's request, or lists no requests at all. Listing the request "a" also covers
// its subrequest "a/b". A claim's config overrides a DeviceClass's, and a later config overrides an earlier one. A
// config overrides only the fields that it sets and, within hugepagesMounts, only the page sizes that it names.
// The tuning in a claim's config is ignored; see [HasOwnTuning].
func ForResult(
	configs []resourceapi.DeviceAllocationConfiguration, result resourceapi.DeviceRequestAllocationResult,
) (v1alpha1.ClaimConfig, error) {
	cfg, defaults := v1alpha1.DefaultClaimConfig(), v1alpha1.DefaultClaimConfig()
	for _, origin := range []struct {
		source  Source
		kind    string
		decoder decode.Decoder
	}{{InClass, "DeviceClass", decoder}, {InClaim, "claim", withoutTuning}} {
		for _, data := range parametersFor(configs, result, origin.source) {
			if err := overlayClaim(origin.decoder, &cfg, data, false); err != nil {
				return defaults, fmt.Errorf("the %s's config for request %q: %w", origin.kind, result.Request, err)
			}
		}
	}
	if err := cfg.Validate(); err != nil {
		return defaults, fmt.Errorf("the config for request %q: %w", result.Request, err)
	}
	return cfg, nil
}

// HasOwnTuning reports whether a claim's own config sets tuning for one result of the claim's allocation.
func HasOwnTuning(
	configs []resourceapi.DeviceAllocationConfiguration, result resourceapi.DeviceRequestAllocationResult,
) bool {
	return slices.ContainsFunc(parametersFor(configs, result, InClaim), setsTuning)
}

// parametersFor returns the parameters of this driver's configs that come from one source and apply to a result.
func parametersFor(
	configs []resourceapi.DeviceAllocationConfiguration, result resourceapi.DeviceRequestAllocationResult, in Source,
) (parameters [][]byte) {
	for _, c := range resourceclaim.ConfigForResult(configs, result) {
		if c.Source == in && c.Opaque.Driver == v1alpha1.DriverName {
			parameters = append(parameters, c.Opaque.Parameters.Raw)
		}
	}
	return parameters
}

// setsTuning reports whether the text of a ClaimConfig has the field tuning. It is false if the text is not YAML.
func setsTuning(data []byte) bool {
	root, _ := parse(data)
	tuning, _ := root.Get(fieldTuning)
	return !tuning.IsNull()
}

// CheckParameters returns an error if the parameters of an opaque config are not a ClaimConfig that is valid in the
// given kind of object. The error has no line number, because the parameters arrive as JSON on a single line, and not
// as their author wrote them.
func CheckParameters(data []byte, in Source) error {
	if _, err := decodeClaim(data, in, false); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "line 1: ", ""))
	}
	return nil
}

// DecodeAnnotation decodes and validates the ClaimConfig in a pod's annotation. The annotation may leave out apiVersion
// and kind. No defaults are applied, so that the result overrides a DeviceClass's config only in the fields that the
// annotation sets.
func DecodeAnnotation(text string) (v1alpha1.ClaimConfig, error) {
	return decodeClaim([]byte(text), InClaim, true)
}

// decodeClaim decodes and validates one ClaimConfig by itself.
func decodeClaim(data []byte, in Source, kindImplied bool) (cfg v1alpha1.ClaimConfig, err error) {
	if in == InClaim && setsTuning(data) {
		return cfg, fmt.Errorf("%s: %w", fieldTuning, ErrTuningInClaim)
	}
	err = overlayClaim(decoder, &cfg, data, kindImplied)
	return cfg, cmp.Or(err, cfg.Validate())
}

// overlayClaim decodes the text of a ClaimConfig on top of cfg, so the fields that the text does not set keep their
// values. If kindImplied is true, the text may leave out apiVersion and kind.
func overlayClaim(d decode.Decoder, cfg *v1alpha1.ClaimConfig, data []byte, kindImplied bool) error {
	root, err := parse(data)
	if err != nil {
		return err
	}
	// Unlike hugepagesMounts, containerLimits is replaced as a whole by a config that sets it. Decoding would merge the
	// new map into cfg's map, so clear cfg's map first.
	if limits, _ := root.Get("containerLimits"); !limits.IsNull() {
		cfg.ContainerLimits = nil
	}
	return decodeKind(d, root, v1alpha1.ClaimConfigKind, kindImplied, cfg)
}
