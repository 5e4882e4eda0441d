// Package slices renders an offer as the ResourceSlices of the resource.k8s.io API. It does no I/O;
// package node/inventory publishes the slices.
package slices

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/cpumap"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Resources returns the slices that a node should have, as one resource pool that is named after
// the node. An offer without devices gives one empty slice, which shows that the driver is running.
func Resources(nodeName string, offer *offer.Offer) resourceslice.DriverResources {
	var pool resourceslice.Pool
	for chunk := range slices.Chunk(offer.Devices, resourceapi.ResourceSliceMaxDevices) {
		var slice resourceslice.Slice
		for _, d := range chunk {
			published := device(d, offer.NodeAllocatableMapping)
			addOptionalAttribute(&published, v1alpha1.AttributeCPUList, cpumap.FormatList(d.CPUs))
			addOptionalAttribute(&published, v1alpha1.AttributeCPUMap, offer.CPUMaps[d.NUMANode])
			slice.Devices = append(slice.Devices, published)
		}
		pool.Slices = append(pool.Slices, slice)
	}
	if len(pool.Slices) == 0 {
		pool.Slices = []resourceslice.Slice{{}}
	}
	return resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{nodeName: pool}}
}

// Attributes returns the attributes of a device that selectors and constraints can rely on. The
// attributes cpuList and cpuMap, which are only for display, are not among them.
func Attributes(d offer.Device) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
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
		name := resourceapi.QualifiedName(v1alpha1.AttributeNICPrefix + nic)
		attributes[name] = resourceapi.DeviceAttribute{BoolValue: new(true)}
	}
	for _, r := range d.Resources {
		name := resourceapi.QualifiedName(offer.ResourceAttribute(r.Name))
		attributes[name] = resourceapi.DeviceAttribute{IntValue: new(int64(r.NUMANodes))}
	}
	return attributes
}

// device converts d to a device of a ResourceSlice. "mapped" is the offer's NodeAllocatableMapping. If it is true, the
// scheduler also charges the device's claims to the Node's allocatable resources.
func device(d offer.Device, mapped bool) resourceapi.Device {
	published := resourceapi.Device{
		Name:                     d.Name,
		AllowMultipleAllocations: new(true),
		Attributes:               Attributes(d),
		Capacity:                 map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{},
	}
	mappings := map[corev1.ResourceName]resourceapi.NodeAllocatableResource{}
	add := func(name string, nodeResource corev1.ResourceName, value, step int64, format resource.Format) {
		// The API server refuses a capacity that is smaller than its step, so such a capacity is left out.
		if key := resourceapi.QualifiedName(name); value >= step {
			published.Capacity[key] = capacity(resource.NewQuantity(value, format), resource.NewQuantity(step, format))
			mappings[nodeResource] = mapping(key, resource.NewQuantity(1, resource.DecimalSI))
		}
	}
	switch d.Tier {
	case v1alpha1.TierShared:
		// With nodeAllocatableMapping, the scheduler charges claims to the Node's allocatable CPU. Have it charge
		// 1/Overcommit of a CPU for each claimed CPU, so that a fully claimed pool costs as many CPUs as its floor has. The
		// factor is rounded down, so that the charge never exceeds the floor.
		perCPU := int64(1e6 / max(d.Overcommit, 1))
		mappings[corev1.ResourceCPU] = mapping(v1alpha1.CapacityCPU, resource.NewScaledQuantity(perCPU, resource.Micro))
		fallthrough
	case v1alpha1.TierReclaimed:
		// The CPU capacity of the shared and reclaimed tiers has no step. Some schedulers support only whole numbers in a
		// capacity's validRange, and would round a step such as 1m up to a whole CPU.
		cpu := resource.NewMilliQuantity(d.MilliCPU(), resource.DecimalSI)
		published.Capacity[v1alpha1.CapacityCPU] = capacity(cpu, nil)
	default:
		add(v1alpha1.CapacityCPU, corev1.ResourceCPU, int64(d.CPUs.Len()), int64(d.Step()), resource.DecimalSI)
	}
	add(v1alpha1.CapacityMemory, corev1.ResourceMemory, d.Memory, offer.MemoryUnit, resource.BinarySI)
	for size, bytes := range d.Hugepages {
		nodeResource := corev1.ResourceName(corev1.ResourceHugePagesPrefix + size.String())
		add(v1alpha1.CapacityHugepagesPrefix+size.String(), nodeResource, bytes, int64(size), resource.BinarySI)
	}
	if mapped && len(mappings) > 0 {
		published.NodeAllocatableResources = mappings
	}
	return published
}

// addOptionalAttribute adds to a device an attribute that is only for display. It does nothing if the
// value is empty or too long for the API, or if the device has no room for another attribute.
func addOptionalAttribute(d *resourceapi.Device, name resourceapi.QualifiedName, value string) {
	hasRoom := len(d.Attributes)+len(d.Capacity) < resourceapi.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	if hasRoom && value != "" && len(value) <= resourceapi.DeviceAttributeMaxValueLength {
		d.Attributes[name] = resourceapi.DeviceAttribute{StringValue: &value}
	}
}

func mapping(name resourceapi.QualifiedName, multiplier *resource.Quantity) resourceapi.NodeAllocatableResource {
	m := resourceapi.NodeAllocatableMapping{CapacityKey: &name, CapacityMultiplier: multiplier}
	return resourceapi.NodeAllocatableResource{Mapping: &m}
}

// capacity returns a device capacity of the given value. Requests for it are rounded up to a multiple of the given
// step, unless that is nil. The default request is 0, because otherwise a request that does not name the capacity
// would consume all of it.
func capacity(value, step *resource.Quantity) resourceapi.DeviceCapacity {
	return resourceapi.DeviceCapacity{
		Value: *value,
		RequestPolicy: &resourceapi.CapacityRequestPolicy{
			Default:    resource.NewQuantity(0, value.Format),
			ValidRange: &resourceapi.CapacityRequestPolicyRange{Min: resource.NewQuantity(0, value.Format), Step: step},
		},
	}
}
