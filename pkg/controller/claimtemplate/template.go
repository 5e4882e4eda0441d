// Package claimtemplate keeps the ResourceClaimTemplates of the pods that the
// webhook converts: each exists while a pod needs it, and not much longer.
//
// A template is named by a hash of its spec, so equal pods share it, and its name
// proves its content. Each pod carries that spec, so a lost template can be made
// again. An unused one is first marked, and deleted only if it is unchanged a
// grace period later. Admitting a pod removes the mark.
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
	// annotationSpec holds, on a pod, the claim spec of its template.
	annotationSpec = "controller." + v1alpha1.DriverName + "/claim-spec"
	// annotationUnusedSince marks a template that no pod needs.
	annotationUnusedSince = "controller." + v1alpha1.DriverName + "/unused-since"
)

// Labels returns the labels of the controller's templates.
func Labels() labels.Set {
	return labels.Set{v1alpha1.LabelTemplate: "true", "app.kubernetes.io/managed-by": owner}
}

// Attach points a converted pod at the controller's template for spec, and
// returns that template.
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
	return &resourceapi.ResourceClaimTemplate{ObjectMeta: metaFor(pod), Spec: resourceapi.ResourceClaimTemplateSpec{Spec: spec}}, nil
}

// recorded returns the template that [Attach] gave a pod, or nil if the pod has no
// intact record of one.
func recorded(pod *corev1.Pod) *resourceapi.ResourceClaimTemplate {
	template := &resourceapi.ResourceClaimTemplate{ObjectMeta: metaFor(pod)}
	if json.Unmarshal([]byte(pod.Annotations[annotationSpec]), &template.Spec.Spec) != nil || !ours(template) {
		return nil
	}
	return template
}

func metaFor(pod *corev1.Pod) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: usedBy(pod), Labels: Labels()}
}

// usedBy returns the name of a converted pod's template, whoever made that, or "".
func usedBy(pod *corev1.Pod) string {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.Name == v1alpha1.PodClaimName && claim.ResourceClaimTemplateName != nil {
			return *claim.ResourceClaimTemplateName
		}
	}
	return ""
}

// ours reports whether a template has the controller's labels, and the content
// that its name promises.
func ours(template *resourceapi.ResourceClaimTemplate) bool {
	data, err := canonical(template.Spec.Spec)
	return err == nil && template.Name == nameOf(data) &&
		len(template.Spec.Labels)+len(template.Spec.Annotations) == 0 &&
		Labels().AsSelector().Matches(labels.Set(template.Labels))
}

// nameOf hashes the owner too, so that "kubectl-numa convert" gives the same spec
// another name. Applying what it prints over a template of the controller's would
// keep the labels, and the user's template would later be deleted.
func nameOf(canonicalSpec []byte) string {
	sum := sha256.Sum256(append([]byte(owner), canonicalSpec...))
	return fmt.Sprintf("%s%x", v1alpha1.TemplateNamePrefix, sum[:8])
}

// canonical returns JSON that is the same before and after a spec is stored: the
// API server fills in defaults, and may reorder the keys of opaque parameters.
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
