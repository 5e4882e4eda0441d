// Package publish translates between an offer and the resource.k8s.io API: out
// to ResourceSlices, and back from what the scheduler allocated.
package publish

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/cpumap"
)

// Resources returns the desired slices of a node: one pool, named after it. An
// offer without devices gives one empty slice, which shows that the driver runs.
func Resources(nodeName string, offer *allocatable.Offer) resourceslice.DriverResources {
	var pool resourceslice.Pool
	for chunk := range slices.Chunk(offer.Devices, resourceapi.ResourceSliceMaxDevices) {
		var slice resourceslice.Slice
		for _, d := range chunk {
			published := device(d, offer.NodeAllocatableMapping)
			inform(&published, v1alpha1.AttributeCPUList, cpumap.FormatList(d.CPUs))
			inform(&published, v1alpha1.AttributeCPUMap, offer.CPUMaps[d.NUMANode])
			slice.Devices = append(slice.Devices, published)
		}
		pool.Slices = append(pool.Slices, slice)
	}
	if len(pool.Slices) == 0 {
		pool.Slices = []resourceslice.Slice{{}}
	}
	return resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{nodeName: pool}}
}

// Attributes returns what selectors and constraints see of a device.
func Attributes(d allocatable.Device) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
	attributes := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
		v1alpha1.AttributeNUMANode:       {IntValue: new(int64(d.NUMANode))},
		v1alpha1.AttributeDRANetNUMANode: {IntValue: new(int64(d.NUMANode))},
		v1alpha1.AttributeHomeNode:       {IntValue: new(int64(d.HomeNode))},
		v1alpha1.AttributeSocket:         {IntValue: new(int64(d.Socket))},
		v1alpha1.AttributeThreadsPerCore: {IntValue: new(int64(d.ThreadsPerCore))},
		v1alpha1.AttributeTier:           {StringValue: new(string(d.Tier))},
		v1alpha1.AttributeWholeCores:     {BoolValue: new(d.WholeCores)},
		v1alpha1.AttributePool:           {StringValue: new(d.Pool)},
		v1alpha1.AttributeRole:           {StringValue: new(d.Role)},
	}
	if d.Tier == v1alpha1.TierL3 {
		attributes[v1alpha1.AttributeL3Cache] = resourceapi.DeviceAttribute{IntValue: new(int64(d.L3Cache))}
	}
	for _, nic := range d.NICs {
		attributes[resourceapi.QualifiedName(v1alpha1.AttributeNICPrefix+nic)] = resourceapi.DeviceAttribute{BoolValue: new(true)}
	}
	return attributes
}

func device(d allocatable.Device, mapped bool) resourceapi.Device {
	published := resourceapi.Device{
		Name:                     d.Name,
		AllowMultipleAllocations: new(true),
		Attributes:               Attributes(d),
		Capacity:                 map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{},
	}
	mappings := map[corev1.ResourceName]resourceapi.NodeAllocatableResource{}
	add := func(name resourceapi.QualifiedName, nodeResource corev1.ResourceName, value, step int64, format resource.Format) {
		// The API server refuses a step that is larger than the capacity.
		if value < step {
			return
		}
		published.Capacity[name] = capacity(resource.NewQuantity(value, format), resource.NewQuantity(step, format))
		mappings[nodeResource] = mapping(name, resource.NewQuantity(1, resource.DecimalSI))
	}
	switch d.Tier {
	case v1alpha1.TierShared:
		// A full pool is charged its floor, and rounding down keeps that so.
		perCPU := int64(1e6 / max(d.Overcommit, 1))
		mappings[corev1.ResourceCPU] = mapping(v1alpha1.CapacityCPU, resource.NewScaledQuantity(perCPU, resource.Micro))
		fallthrough
	case v1alpha1.TierReclaimed:
		published.Capacity[v1alpha1.CapacityCPU] = capacity(resource.NewMilliQuantity(d.MilliCPU(), resource.DecimalSI), nil)
	default:
		add(v1alpha1.CapacityCPU, corev1.ResourceCPU, int64(d.CPUs.Len()), int64(d.Step()), resource.DecimalSI)
	}
	add(v1alpha1.CapacityMemory, corev1.ResourceMemory, d.Memory, allocatable.MemoryUnit, resource.BinarySI)
	for size, bytes := range d.Hugepages {
		add(resourceapi.QualifiedName(v1alpha1.CapacityHugepagesPrefix+size.String()),
			corev1.ResourceName(corev1.ResourceHugePagesPrefix+size.String()), bytes, int64(size), resource.BinarySI)
	}
	if mapped && len(mappings) > 0 {
		published.NodeAllocatableResources = mappings
	}
	return published
}

// inform adds an attribute that no claim depends on, if the API's limits allow.
func inform(d *resourceapi.Device, name resourceapi.QualifiedName, value string) {
	hasRoom := len(d.Attributes)+len(d.Capacity) < resourceapi.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	if hasRoom && value != "" && len(value) <= resourceapi.DeviceAttributeMaxValueLength {
		d.Attributes[name] = resourceapi.DeviceAttribute{StringValue: &value}
	}
}

func mapping(name resourceapi.QualifiedName, multiplier *resource.Quantity) resourceapi.NodeAllocatableResource {
	return resourceapi.NodeAllocatableResource{Mapping: &resourceapi.NodeAllocatableMapping{CapacityKey: &name, CapacityMultiplier: multiplier}}
}

// capacity rounds requests up to step. Fractions have none, because a step is a
// whole number to most schedulers. Without the default of 0, a request that does
// not name the capacity would consume all of it.
func capacity(value, step *resource.Quantity) resourceapi.DeviceCapacity {
	return resourceapi.DeviceCapacity{
		Value: *value,
		RequestPolicy: &resourceapi.CapacityRequestPolicy{
			Default:    resource.NewQuantity(0, value.Format),
			ValidRange: &resourceapi.CapacityRequestPolicyRange{Min: resource.NewQuantity(0, value.Format), Step: step},
		},
	}
}
