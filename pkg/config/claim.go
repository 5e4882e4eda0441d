package config

import (
	"fmt"
	"maps"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// ForResult merges this driver's configs that apply to one allocation result:
// those that name no request, its request or, for a subrequest, the parent. A
// claim's config wins over a class's, and a later over an earlier, field by field
// and page size by page size. On error it returns the defaults too.
func ForResult(configs []resourceapi.DeviceAllocationConfiguration, result resourceapi.DeviceRequestAllocationResult) (v1alpha1.ClaimConfig, error) {
	cfg := v1alpha1.DefaultClaimConfig()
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
			if err := decodeClaim(c.Opaque.Parameters.Raw, &cfg); err != nil {
				return v1alpha1.DefaultClaimConfig(), fmt.Errorf("the %s's config for request %q: %w", origin.kind, result.Request, err)
			}
		}
	}
	if err := cfg.Validate(); err != nil {
		return v1alpha1.DefaultClaimConfig(), fmt.Errorf("the config for request %q: %w", result.Request, err)
	}
	return cfg, nil
}

// DecodeClaim decodes and validates one ClaimConfig. It sets only the fields that
// data has, so that the result can stand over another config.
func DecodeClaim(data []byte) (v1alpha1.ClaimConfig, error) {
	cfg := v1alpha1.ClaimConfig{TypeMeta: v1alpha1.DefaultClaimConfig().TypeMeta}
	if err := decodeClaim(data, &cfg); err != nil {
		return cfg, err
	}
	return cfg, cfg.Validate()
}

// decodeClaim overwrites the fields of cfg that data sets.
func decodeClaim(data []byte, cfg *v1alpha1.ClaimConfig) error {
	root, err := parse(data)
	if err != nil || root.isNull() || root.isEmptyMapping() {
		return err
	}
	return root.kind(v1alpha1.ClaimConfigKind, fields{
		"threads":         into(&cfg.Threads, oneOf(v1alpha1.ThreadsPack, v1alpha1.ThreadsSpread)),
		"memoryPolicy":    into(&cfg.MemoryPolicy, oneOf(v1alpha1.MemoryPolicyLocal, v1alpha1.MemoryPolicyInterleave)),
		"hugepagesMounts": func(v value) error { return decodeMounts(v, cfg) },
		"cpuLimit":        into(&cfg.CPULimit, oneOf(v1alpha1.CPULimitLift, v1alpha1.CPULimitKeep)),
		"containerLimits": into(&cfg.ContainerLimits, mapOf("container", value.label, decodeContainerLimit)),
		"group":           into(&cfg.Group, value.label),
		"awayFrom":        into(&cfg.AwayFrom, listOf(value.label)),
	})
}

func decodeMounts(v value, cfg *v1alpha1.ClaimConfig) error {
	mounts, err := perPageSize(func(v value) (string, error) { return v.text("/dev/hugepages") })(v)
	if cfg.HugepagesMounts == nil {
		cfg.HugepagesMounts = map[string]string{}
	}
	maps.Copy(cfg.HugepagesMounts, mounts)
	return err
}

func decodeContainerLimit(v value) (limit v1alpha1.ContainerLimit, err error) {
	err = v.object(fields{"cpu": into(&limit.CPU, optional(value.cpu)), "memory": into(&limit.Memory, optional(value.memory))})
	return limit, err
}
