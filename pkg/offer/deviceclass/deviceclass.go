// Package deviceclass defines the driver's DeviceClasses: their names, and the selectors that the chart gives them.
// [Selects] tells whether a request asks for this driver's devices, even if the request names a DeviceClass that an
// admin wrote.
package deviceclass

import (
	"cmp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
)

// Selects reports whether a request for the named DeviceClass can only get devices of this driver. That is so if the
// name passes [InDomain], or if a selector requires device.driver to be this driver. The caller passes the request's
// selectors and the DeviceClass's selectors, as far as it knows them. If Selects cannot tell, it returns false.
func Selects(class string, selectors []resourceapi.DeviceSelector) bool {
	return InDomain(class) || slices.ContainsFunc(selectors, func(s resourceapi.DeviceSelector) bool {
		return s.CEL != nil && requiresDriver(s.CEL.Expression)
	})
}

// Options returns the alternatives that can satisfy a request, as a list of subrequests. If the request sets
// FirstAvailable, the list has those subrequests in order. If the request sets Exactly, the list has one equivalent
// subrequest, with the request's own name.
func Options(request resourceapi.DeviceRequest) []resourceapi.DeviceSubRequest {
	options := slices.Clone(request.FirstAvailable)
	if e := request.Exactly; e != nil {
		options = append(options, resourceapi.DeviceSubRequest{
			Name: request.Name, DeviceClassName: e.DeviceClassName, Selectors: e.Selectors, AllocationMode: e.AllocationMode,
			Count: e.Count, Tolerations: e.Tolerations, Capacity: e.Capacity, DerivedAttributes: e.DerivedAttributes,
		})
	}
	return options
}

// SetDefaults gives each request the API server's defaults: the allocation mode ExactCount, in that mode a count of 1,
// and the operator Equal for a toleration. The API server's own code for this is in k8s.io/kubernetes, which is not
// meant to be imported.
func SetDefaults(claim *resourceapi.DeviceClaim) {
	set := func(mode *resourceapi.DeviceAllocationMode, count *int64, tolerations []resourceapi.DeviceToleration) {
		for i := range tolerations {
			tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourceapi.DeviceTolerationOpEqual)
		}
		*mode = cmp.Or(*mode, resourceapi.DeviceAllocationModeExactCount)
		if *mode == resourceapi.DeviceAllocationModeExactCount {
			*count = cmp.Or(*count, 1)
		}
	}
	for _, request := range claim.Requests {
		if e := request.Exactly; e != nil {
			set(&e.AllocationMode, &e.Count, e.Tolerations)
		}
		for i := range request.FirstAvailable {
			sub := &request.FirstAvailable[i]
			set(&sub.AllocationMode, &sub.Count, sub.Tolerations)
		}
	}
}
