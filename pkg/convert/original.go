package convert

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// originalClaims holds a pod's references to the claims that [mergeClaims] has merged into the generated claim. It is
// stored as JSON in the annotation [v1alpha1.AnnotationOriginalClaims]. It holds no claim's spec: the pod's author can
// write the annotation, and must get no device from it that the namespace's templates do not ask for.
type originalClaims struct {
	// Claims holds the entries that were removed from spec.resourceClaims.
	Claims []corev1.PodResourceClaim `json:"claims"`
	// Containers holds the entries that were removed from resources.claims, by container name.
	Containers map[string][]corev1.ResourceClaim `json:"containers,omitempty"`
}

// OtherClaims returns the entries of a pod's spec.resourceClaims that its author wrote, including any that an earlier
// conversion has merged into the generated claim.
func OtherClaims(pod corev1.PodTemplateSpec) []corev1.PodResourceClaim {
	restored := pod.DeepCopy()
	_ = restoreClaims(restored) // [Pod] reports a damaged annotation.
	return slices.DeleteFunc(restored.Spec.ResourceClaims, IsGenerated)
}

// removeClaims takes the given entries out of a pod, with its containers' references to them, and saves both in the
// pod's annotation.
func removeClaims(pod *corev1.PodTemplateSpec, entries []corev1.PodResourceClaim) error {
	if len(entries) == 0 {
		return nil
	}
	saved := originalClaims{Claims: entries, Containers: map[string][]corev1.ResourceClaim{}}
	pod.Spec.ResourceClaims = slices.DeleteFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
		return hasEntry(entries, entry.Name)
	})
	for _, c := range containersOf(&pod.Spec) {
		var kept []corev1.ResourceClaim
		for _, reference := range c.Resources.Claims {
			if hasEntry(entries, reference.Name) {
				saved.Containers[c.Name] = append(saved.Containers[c.Name], reference)
			} else {
				kept = append(kept, reference)
			}
		}
		c.Resources.Claims = kept
	}
	data, err := json.Marshal(saved)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationOriginalClaims, string(data))
	return err
}

// restoreClaims undoes [removeClaims]. If the pod has been given an entry of the same name since, that entry stays.
func restoreClaims(pod *corev1.PodTemplateSpec) error {
	data, ok := pod.Annotations[v1alpha1.AnnotationOriginalClaims]
	if !ok {
		return nil
	}
	delete(pod.Annotations, v1alpha1.AnnotationOriginalClaims)
	var saved originalClaims
	if err := json.Unmarshal([]byte(data), &saved); err != nil || len(saved.Claims) > maxAligned {
		return fmt.Errorf("annotation %s is damaged; remove it, and write the pod's other claims again",
			v1alpha1.AnnotationOriginalClaims)
	}
	for _, entry := range saved.Claims {
		if !hasEntry(pod.Spec.ResourceClaims, entry.Name) {
			pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, entry)
		}
	}
	for _, c := range containersOf(&pod.Spec) {
		written := c.Resources.Claims
		for _, reference := range saved.Containers[c.Name] {
			if !slices.Contains(written, reference) {
				c.Resources.Claims = append(c.Resources.Claims, reference)
			}
		}
	}
	return nil
}

func hasEntry(entries []corev1.PodResourceClaim, name string) bool {
	return slices.ContainsFunc(entries, func(entry corev1.PodResourceClaim) bool { return entry.Name == name })
}
