package convert

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// hashDigits is the number of hexadecimal digits of the hash in a generated ResourceClaimTemplate's name.
const hashDigits = 16

// templateOf returns the ResourceClaimTemplate for a pod's requests. The template's name is a hash of its spec.
// templateOf fills in the API server's defaults itself, so that the server stores exactly the spec that was hashed.
func templateOf(p plan, requests []request, s settings) (*resourceapi.ResourceClaimTemplate, error) {
	if len(requests) > resourceapi.DeviceRequestsMaxSize {
		return nil, fmt.Errorf("the claim would have %d requests, and the API allows %d; "+
			"give fewer containers CPUs of their own, or span fewer NUMA nodes",
			len(requests), resourceapi.DeviceRequestsMaxSize)
	}
	var devices resourceapi.DeviceClaim
	parts := make([][]string, s.numaNodes)
	var keepingLimits []string
	for _, r := range requests {
		devices.Requests = append(devices.Requests, deviceRequest(r, s))
		parts[r.part] = append(parts[r.part], r.name)
		if r.keepsLimit {
			keepingLimits = append(keepingLimits, r.name)
		}
	}
	for _, names := range parts {
		if len(names) > 1 {
			devices.Constraints = append(devices.Constraints, resourceapi.DeviceConstraint{
				Requests: names, MatchAttribute: new(resourceapi.FullyQualifiedName(v1alpha1.AttributeNUMANode)),
			})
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

	data, err := json.Marshal(devices)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(data)
	return &resourceapi.ResourceClaimTemplate{
		TypeMeta: metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceClaimTemplate"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   v1alpha1.TemplateNamePrefix + hex.EncodeToString(hash[:])[:hashDigits],
			Labels: map[string]string{v1alpha1.LabelTemplate: "true"},
		},
		Spec: resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: devices}},
	}, nil
}

func deviceRequest(r request, s settings) resourceapi.DeviceRequest {
	class := s.memoryClass
	if has(r.amounts, corev1.ResourceCPU) {
		class = s.cpuClass
	}
	capacities := map[resourceapi.QualifiedName]resource.Quantity{}
	for name, amount := range r.amounts {
		capacity := strings.Replace(string(name), corev1.ResourceHugePagesPrefix, v1alpha1.CapacityHugepagesPrefix, 1)
		capacities[resourceapi.QualifiedName(capacity)] = amount
	}
	return resourceapi.DeviceRequest{Name: r.name, Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: class,
		AllocationMode:  resourceapi.DeviceAllocationModeExactCount,
		Count:           1,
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
		DeviceConfiguration: resourceapi.DeviceConfiguration{Opaque: &resourceapi.OpaqueDeviceConfiguration{
			Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{Raw: data},
		}},
	})
	return nil
}
