// Package convert rewrites a pod so that it gets its CPUs, memory and hugepages
// from a claim.
package convert

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// Options describe the nodes that the pod will run on.
type Options struct {
	// NodeAllocatableMapping is the nodes' setting of that name.
	NodeAllocatableMapping bool
}

// Result is a converted pod.
type Result struct {
	// Pod is a copy that names the template.
	Pod corev1.PodTemplateSpec
	// Template has no namespace, and is named by a hash of its spec, so that equal
	// pods share it. It is nil if the pod was converted already.
	Template *resourceapi.ResourceClaimTemplate
}

// Pod converts a pod, which it does not modify. An error tells the pod's author
// why that is not possible, and what to change.
func Pod(corev1.PodTemplateSpec, Options) (Result, error) {
	return Result{}, errors.ErrUnsupported
}
