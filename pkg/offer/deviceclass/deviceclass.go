// Package deviceclass tells this driver's DeviceClasses from other drivers'.
package deviceclass

import (
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Selects reports whether a request for the class of this name can only get
// devices of this driver, given the selectors of both that are known. In doubt it
// says no.
func Selects(class string, selectors []resourceapi.DeviceSelector) bool {
	return class == v1alpha1.DriverName || strings.HasSuffix(class, "."+v1alpha1.DriverName) ||
		slices.ContainsFunc(selectors, func(s resourceapi.DeviceSelector) bool { return s.CEL != nil && requiresDriver(s.CEL.Expression) })
}

// Options returns the ways to meet a request, each with its class, selectors and
// capacities.
func Options(request resourceapi.DeviceRequest) []resourceapi.DeviceSubRequest {
	options := slices.Clone(request.FirstAvailable)
	if e := request.Exactly; e != nil {
		options = append(options, resourceapi.DeviceSubRequest{DeviceClassName: e.DeviceClassName, Selectors: e.Selectors, Capacity: e.Capacity})
	}
	return options
}
