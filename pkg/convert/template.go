package convert

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// hashDigits is the number of hexadecimal digits of the hash in a generated ResourceClaimTemplate's name.
const hashDigits = 16

// hashedName matches the name of a generated ResourceClaimTemplate, which may have been given a prefix or a suffix.
var hashedName = regexp.MustCompile(fmt.Sprintf(`%s[0-9a-f]{%d}`, v1alpha1.TemplateNamePrefix, hashDigits))

// templateOf returns the ResourceClaimTemplate for a pod's requests. The template's name has a hash of its spec.
// templateOf fills in the API server's defaults itself, so that the server stores exactly the spec that was hashed.
func templateOf(
	p plan, requests []request, others merged, s settings, options Options,
) (*resourceapi.ResourceClaimTemplate, error) {
	if len(requests) > resourceapi.DeviceRequestsMaxSize {
		return nil, fmt.Errorf("the claim would have %d requests, and the API allows %d; "+
			"give fewer containers CPUs of their own, or span fewer NUMA nodes",
			len(requests), resourceapi.DeviceRequestsMaxSize)
	}
	// An admin's own class may select far memory too, which has the homeNode of the CPUs beside it.
	nearest := deviceclass.InDomain(s.memoryClass) && !options.sameNUMANode
	devices := resourceapi.DeviceClaim{
		Constraints: slices.Concat(numaConstraints(requests, s.numaNodes, nearest), others.constraints),
		Config:      others.config,
	}
	var keepingLimits []string
	for _, r := range requests {
		devices.Requests = append(devices.Requests, deviceRequest(r, s))
		if r.keepsLimit {
			keepingLimits = append(keepingLimits, r.name)
		}
	}
	if err := addConfig(&devices, withLimits(s.config, p.limits), nil); err != nil {
		return nil, err
	}
	if len(keepingLimits) > 0 {
		if err := addConfig(&devices, v1alpha1.ClaimConfig{CPULimit: v1alpha1.CPULimitKeep}, keepingLimits); err != nil {
			return nil, err
		}
	}
	if len(devices.Constraints) > resourceapi.DeviceConstraintsMaxSize ||
		len(devices.Config) > resourceapi.DeviceConfigMaxSize {
		return nil, fmt.Errorf("the claim would have %d constraints and %d configs, and the API allows %d of each; "+
			"name fewer claims in the annotation %s", len(devices.Constraints), len(devices.Config),
			resourceapi.DeviceConfigMaxSize, v1alpha1.AnnotationAlignWith)
	}
	deviceclass.SetDefaults(&devices)

	data, err := json.Marshal(devices)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(data)
	return &resourceapi.ResourceClaimTemplate{
		APIVersion: resourceapi.SchemeGroupVersion.String(),
		Kind:       "ResourceClaimTemplate",
		Name:       v1alpha1.TemplateNamePrefix + hex.EncodeToString(hash[:])[:hashDigits] + options.TemplateSuffix,
		Labels:     map[string]string{v1alpha1.LabelTemplate: "true"},
		Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: devices}},
	}, nil
}

// numaConstraints returns the constraints that keep each part of a claim on one NUMA node. This driver's devices have
// every attribute that names a NUMA node, so its requests can be matched with those of any other driver.
//
// If nearestMemory is true, a request for memory alone is matched with the part's CPUs by homeNode instead. It then
// gets the memory of the CPUs' NUMA node or, if that has no memory, of the nearest one that has.
func numaConstraints(requests []request, parts int, nearestMemory bool) (constraints []resourceapi.DeviceConstraint) {
	match := func(attribute resourceapi.FullyQualifiedName, requests []request) {
		if len(requests) > 1 {
			constraint := resourceapi.DeviceConstraint{Requests: namesOf(requests), MatchAttribute: &attribute}
			constraints = append(constraints, constraint)
		}
	}
	for part := range parts {
		local := keep(requests, func(r request) bool { return r.part == part })
		if nearestMemory && slices.ContainsFunc(local, request.isMemory) {
			match(v1alpha1.DriverName+"/"+v1alpha1.AttributeHomeNode, keep(local, request.isOwn))
			local = slices.DeleteFunc(local, request.isMemory)
		}
		for _, attribute := range offer.NUMANodeAttributes {
			having := keep(local, func(r request) bool { return r.isOwn() || r.attribute == attribute })
			if attribute == v1alpha1.AttributeNUMANode || len(keep(having, request.isOwn)) < len(having) {
				match(attribute, having)
			}
		}
	}
	return constraints
}

func keep(requests []request, wanted func(request) bool) []request {
	return slices.DeleteFunc(slices.Clone(requests), func(r request) bool { return !wanted(r) })
}

func deviceRequest(r request, s settings) resourceapi.DeviceRequest {
	if r.copied != nil {
		return *r.copied
	}
	class, beside := s.cpuClass, s.alignedResources
	if r.isMemory() {
		class, beside = s.memoryClass, nil // A constraint keeps the memory near the CPUs.
	}
	capacities := map[resourceapi.QualifiedName]resource.Quantity{}
	for name, amount := range r.amounts {
		capacity := strings.Replace(string(name), corev1.ResourceHugePagesPrefix, v1alpha1.CapacityHugepagesPrefix, 1)
		capacities[resourceapi.QualifiedName(capacity)] = amount
	}
	var selectors []resourceapi.DeviceSelector
	for _, name := range beside {
		selectors = append(selectors, deviceclass.BesideResource(name))
	}
	return resourceapi.DeviceRequest{Name: r.name, Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: class,
		Selectors:       selectors,
		Capacity:        &resourceapi.CapacityRequirements{Requests: capacities},
	}}
}

// withLimits returns the ClaimConfig with the given limits added to its ContainerLimits. If the ClaimConfig already has
// a limit for the same container and resource, the lower of the two limits is used.
func withLimits(config v1alpha1.ClaimConfig, limits map[string]v1alpha1.ContainerLimit) v1alpha1.ClaimConfig {
	merged := maps.Clone(limits)
	for name, own := range config.ContainerLimits {
		other := limits[name]
		merged[name] = v1alpha1.ContainerLimit{CPU: lower(own.CPU, other.CPU), Memory: lower(own.Memory, other.Memory)}
	}
	config.ContainerLimits = merged
	return config
}

// lower returns the lower of two limits, where nil means no limit.
func lower(a, b *resource.Quantity) *resource.Quantity {
	if a == nil || b != nil && b.Cmp(*a) < 0 {
		return b
	}
	return a
}

// addConfig adds a ClaimConfig to the claim for the named requests, or for all requests if none is named. It adds
// nothing if the ClaimConfig sets no field.
func addConfig(devices *resourceapi.DeviceClaim, config v1alpha1.ClaimConfig, requests []string) error {
	config.TypeMeta = v1alpha1.DefaultClaimConfig().TypeMeta
	if equality.Semantic.DeepEqual(config, v1alpha1.ClaimConfig{TypeMeta: config.TypeMeta}) {
		return nil
	}
	if err := config.Validate(); err != nil {
		return fmt.Errorf("the driver could not hold a container to its limit: %w", err)
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if len(data) > resourceapi.OpaqueParametersMaxLength {
		return fmt.Errorf("the claim's config would have %d bytes, and the API allows %d; "+
			"shorten the annotation %s, or give fewer containers limits",
			len(data), resourceapi.OpaqueParametersMaxLength, v1alpha1.AnnotationConfig)
	}
	devices.Config = append(devices.Config, resourceapi.DeviceClaimConfiguration{
		Requests: requests,
		Opaque: &resourceapi.OpaqueDeviceConfiguration{
			Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{Raw: data},
		},
	})
	return nil
}
