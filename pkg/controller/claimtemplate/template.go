// Package claimtemplate manages the ResourceClaimTemplates of the pods that the webhook
// converts. A template exists while a pod needs it, and for a grace period afterwards.
//
// A template's name is a hash of its claim spec, so pods with equal specs share a template,
// and the content can be checked against the name. Each pod carries the spec in an annotation,
// from which a deleted template can be restored.
//
// A template that no pod needs is first marked with an annotation, and is deleted only if it
// has stayed marked for the grace period. Admitting a pod removes the mark, which protects the
// template until the new pod shows up in the leader's cache.
package claimtemplate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	owner = "dranuma-controller"
	// annotationSpec, on a pod, holds the claim spec of the pod's ResourceClaimTemplate as JSON.
	annotationSpec = "controller." + v1alpha1.DriverName + "/claim-spec"
	// annotationUnusedSince, on a ResourceClaimTemplate, is the time at which the controller found that no pod needs the
	// template.
	annotationUnusedSince = "controller." + v1alpha1.DriverName + "/unused-since"
)

// Labels returns the labels of every ResourceClaimTemplate that the controller creates.
func Labels() labels.Set {
	return labels.Set{v1alpha1.LabelTemplate: "true", "app.kubernetes.io/managed-by": owner}
}

// Attach builds the ResourceClaimTemplate for a claim spec, and writes the template's name into a converted pod's
// spec.resourceClaims. It also stores the claim spec in an annotation of the pod, so that a deleted
// ResourceClaimTemplate can be rebuilt. The caller must create the returned template with [Store.Ensure].
func Attach(pod *corev1.Pod, spec resourceapi.ResourceClaimSpec) (*resourceapi.ResourceClaimTemplate, error) {
	data, err := canonical(spec)
	if err != nil {
		return nil, err
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationSpec, string(data))
	for i, claim := range pod.Spec.ResourceClaims {
		if claim.Name == v1alpha1.PodClaimName {
			pod.Spec.ResourceClaims[i].ResourceClaimTemplateName = new(nameOf(data))
		}
	}
	template := &resourceapi.ResourceClaimTemplate{ObjectMeta: metaFor(pod)}
	template.Spec.Spec = spec
	return template, nil
}

// fromAnnotation rebuilds the ResourceClaimTemplate that [Attach] gave a pod, from the claim spec in the pod's
// annotation. It returns nil if the annotation is missing, or if the claim spec's hash does not match the template name
// in the pod.
func fromAnnotation(pod *corev1.Pod) *resourceapi.ResourceClaimTemplate {
	template := &resourceapi.ResourceClaimTemplate{ObjectMeta: metaFor(pod)}
	if json.Unmarshal([]byte(pod.Annotations[annotationSpec]), &template.Spec.Spec) != nil || !isManaged(template) {
		return nil
	}
	return template
}

func metaFor(pod *corev1.Pod) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: templateName(pod), Labels: Labels()}
}

// templateName returns the name of a converted pod's ResourceClaimTemplate, whether the controller or a user created
// the template. It returns "" for a pod that is not converted.
func templateName(pod *corev1.Pod) string {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.Name == v1alpha1.PodClaimName && claim.ResourceClaimTemplateName != nil {
			return *claim.ResourceClaimTemplateName
		}
	}
	return ""
}

// isManaged reports whether a ResourceClaimTemplate is the controller's own and intact: it has the controller's labels,
// its name is the hash of its spec, and it adds no metadata to claims.
func isManaged(template *resourceapi.ResourceClaimTemplate) bool {
	data, err := canonical(template.Spec.Spec)
	return err == nil && template.Name == nameOf(data) &&
		len(template.Spec.Labels)+len(template.Spec.Annotations) == 0 &&
		Labels().AsSelector().Matches(labels.Set(template.Labels))
}

// nameOf returns the name of the controller's ResourceClaimTemplate for a claim spec: a prefix and a hash.
//
// The controller's name is hashed along with the spec, so that the result differs from the name that "kubectl-numa
// convert" gives a template with the same spec. If the names were equal, applying that command's output would update
// the controller's template and keep its labels. The controller would then delete the user's template once no pod
// needed it.
func nameOf(canonicalSpec []byte) string {
	sum := sha256.Sum256(append([]byte(owner), canonicalSpec...))
	return fmt.Sprintf("%s%x", v1alpha1.TemplateNamePrefix, sum[:8])
}

// canonical encodes a claim spec as JSON for hashing. The result is the same before and after the API server stores the
// spec, although the server fills in defaults and may reorder the keys of opaque parameters.
func canonical(spec resourceapi.ResourceClaimSpec) ([]byte, error) {
	spec = *spec.DeepCopy()
	for _, request := range spec.Devices.Requests {
		if e := request.Exactly; e != nil {
			dropDefaults(&e.AllocationMode, &e.Count)
		}
		for i := range request.FirstAvailable {
			dropDefaults(&request.FirstAvailable[i].AllocationMode, &request.FirstAvailable[i].Count)
		}
	}
	data, err := json.Marshal(spec)
	if err != nil {
		return nil, fmt.Errorf("encode a claim's spec: %w", err)
	}
	var sorted any
	if err := json.Unmarshal(data, &sorted); err != nil {
		return nil, fmt.Errorf("sort a claim's spec: %w", err)
	}
	return json.Marshal(sorted)
}

func dropDefaults(mode *resourceapi.DeviceAllocationMode, count *int64) {
	if *mode == resourceapi.DeviceAllocationModeExactCount {
		*mode = ""
	}
	if *count == 1 {
		*count = 0
	}
}
