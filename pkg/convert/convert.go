// Package convert rewrites a pod so that it gets its CPUs, memory and hugepages
// from a claim. It is pure, and serves both kubectl-numa and the webhook.
//
// A conversion undoes any earlier one, applies the API server's defaults, plans
// which containers name which CPUs, divides that plan among NUMA nodes, and
// writes the result as one template and the containers' references to it.
package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/dranuma/dranuma/api/v1alpha1"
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
	// Needs is the template that Pod names, and is never nil. The copy of a
	// converted pod may have outlived it, or be in another namespace.
	Needs *resourceapi.ResourceClaimTemplate
}

// Pod converts a pod, which it does not modify. A pod that was edited since its
// conversion is converted afresh. An error tells the pod's author why that is
// not possible, and what to change.
func Pod(pod corev1.PodTemplateSpec, options Options) (Result, error) {
	out := pod.DeepCopy()
	settings, err := settingsOf(out.Annotations)
	if err != nil {
		return Result{}, err
	}
	if err := checkConvertible(&out.Spec); err != nil {
		return Result{}, err
	}
	if err := restoreResources(out); err != nil {
		return Result{}, err
	}
	p, err := planOf(defaulted(&out.Spec))
	if err != nil {
		return Result{}, err
	}
	requests := divide(p, settings.numaNodes, options)
	if options.NodeAllocatableMapping {
		if requests, err = fold(p, requests, settings); err != nil {
			return Result{}, err
		}
		if err := moveResources(out, &p, requests); err != nil {
			return Result{}, err
		}
	}
	template, err := templateOf(p, requests, settings)
	if err != nil {
		return Result{}, err
	}
	refer(&out.Spec, template.Name, requests)

	switch {
	case equality.Semantic.DeepEqual(*out, pod):
		return Result{Pod: *out, Needs: template}, nil
	case out.Spec.NodeName != "":
		return Result{}, errors.New("spec.nodeName bypasses the scheduler, so nothing would allocate the claim; remove it, or use a nodeSelector on " + corev1.LabelHostname)
	}
	return Result{Pod: *out, Template: template, Needs: template}, nil
}

func checkConvertible(spec *corev1.PodSpec) error {
	if spec.OS != nil && spec.OS.Name == corev1.Windows {
		return errors.New("the driver runs on Linux only; leave Windows pods as they are")
	}
	for _, claim := range spec.ResourceClaims {
		if claim.Name == v1alpha1.PodClaimName && !isGenerated(claim) {
			return fmt.Errorf("spec.resourceClaims has an entry %q, the name that the conversion uses; rename it, or remove it if it claims CPUs or memory", claim.Name)
		}
	}
	return checkContainers(spec)
}

func isGenerated(claim corev1.PodResourceClaim) bool {
	if claim.Name != v1alpha1.PodClaimName || claim.ResourceClaimTemplateName == nil {
		return false
	}
	hash, ok := strings.CutPrefix(*claim.ResourceClaimTemplateName, v1alpha1.TemplateNamePrefix)
	return ok && len(hash) == hashDigits && strings.Trim(hash, "0123456789abcdef") == ""
}

// refer makes the pod name the template, and each container its requests.
func refer(spec *corev1.PodSpec, template string, requests []request) {
	spec.ResourceClaims = replace(spec.ResourceClaims, isGenerated,
		corev1.PodResourceClaim{Name: v1alpha1.PodClaimName, ResourceClaimTemplateName: &template})
	for _, c := range containersOf(spec) {
		var references []corev1.ResourceClaim
		for _, r := range requests {
			if slices.Contains(r.users, c.Name) {
				references = append(references, corev1.ResourceClaim{Name: v1alpha1.PodClaimName, Request: r.name})
			}
		}
		if len(references) == len(requests) {
			// Server-side apply and the mapping allow only one reference to a claim.
			references = []corev1.ResourceClaim{{Name: v1alpha1.PodClaimName}}
		}
		c.Resources.Claims = replace(c.Resources.Claims, func(r corev1.ResourceClaim) bool { return r.Name == v1alpha1.PodClaimName }, references...)
	}
}

// replace puts items in the place of a list's old ones, or else at its end.
func replace[T any](list []T, isOld func(T) bool, items ...T) []T {
	at := slices.IndexFunc(list, isOld)
	if at < 0 {
		return append(list, items...)
	}
	return slices.Insert(slices.DeleteFunc(list, isOld), at, items...)
}
