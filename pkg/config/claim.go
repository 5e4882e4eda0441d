package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// ForResult returns the ClaimConfig for one result of an allocation. It starts from the defaults, and overlays the
// opaque configs for this driver that apply to the result. If it fails, it returns the defaults with the error.
//
// A config applies if it lists the result's request, or lists no requests at all. Listing the request "a" also covers
// its subrequest "a/b". A claim's config overrides a DeviceClass's, and a later config overrides an earlier one. A
// config overrides only the fields that it sets and, within hugepagesMounts, only the page sizes that it names.
func ForResult(
	configs []resourceapi.DeviceAllocationConfiguration, result resourceapi.DeviceRequestAllocationResult,
) (v1alpha1.ClaimConfig, error) {
	cfg, defaults := v1alpha1.DefaultClaimConfig(), v1alpha1.DefaultClaimConfig()
	applicable := resourceclaim.ConfigForResult(configs, result)
	for _, origin := range []struct {
		source resourceapi.AllocationConfigSource
		kind   string
	}{
		{resourceapi.AllocationConfigSourceClass, "DeviceClass"},
		{resourceapi.AllocationConfigSourceClaim, "claim"},
	} {
		for _, c := range applicable {
			if c.Source != origin.source || c.Opaque.Driver != v1alpha1.DriverName {
				continue
			}
			if err := overlayClaim(&cfg, c.Opaque.Parameters.Raw, false); err != nil {
				return defaults, fmt.Errorf("the %s's config for request %q: %w", origin.kind, result.Request, err)
			}
		}
	}
	if err := cfg.Validate(); err != nil {
		return defaults, fmt.Errorf("the config for request %q: %w", result.Request, err)
	}
	return cfg, nil
}

// CheckParameters returns an error if the parameters of an opaque config are not a valid ClaimConfig. The error has no
// line number, because the parameters arrive as JSON on a single line, and not as their author wrote them.
func CheckParameters(data []byte) error {
	var cfg v1alpha1.ClaimConfig
	if err := cmp.Or(overlayClaim(&cfg, data, false), cfg.Validate()); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "line 1: ", ""))
	}
	return nil
}

// DecodeAnnotation decodes and validates the ClaimConfig in a pod's annotation. The annotation may leave out apiVersion
// and kind. No defaults are applied, so that the result overrides a DeviceClass's config only in the fields that the
// annotation sets.
func DecodeAnnotation(text string) (v1alpha1.ClaimConfig, error) {
	var cfg v1alpha1.ClaimConfig
	if err := overlayClaim(&cfg, []byte(text), true); err != nil {
		return cfg, err
	}
	return cfg, cfg.Validate()
}

// overlayClaim decodes the text of a ClaimConfig on top of cfg, so the fields that the text does not set keep their
// values. If kindImplied is true, the text may leave out apiVersion and kind.
func overlayClaim(cfg *v1alpha1.ClaimConfig, data []byte, kindImplied bool) error {
	root, err := parse(data)
	if err != nil {
		return err
	}
	// Unlike hugepagesMounts, containerLimits is replaced as a whole by a config that sets it. Decoding would merge the
	// new map into cfg's map, so clear cfg's map first.
	if limits, _ := root.Get("containerLimits"); !limits.IsNull() {
		cfg.ContainerLimits = nil
	}
	return decodeKind(root, v1alpha1.ClaimConfigKind, kindImplied, cfg)
}
