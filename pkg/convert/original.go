package convert

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// originalClaim is an entry of spec.resourceClaims that [mergeClaims] has merged into the generated claim. The
// annotation [v1alpha1.AnnotationOriginalClaims] has a list of them as JSON. It holds no claim's spec: the pod's author
// can write the annotation, and must get no device from it that the namespace's templates do not ask for.
type originalClaim struct {
	corev1.PodResourceClaim
	// Requests maps the name of each request in the entry's template to its name in the generated claim.
	Requests renaming `json:"requests"`
}

// OtherClaims returns the entries of a pod's spec.resourceClaims that its author wrote, including any that an earlier
// conversion has merged into the generated claim.
func OtherClaims(pod corev1.PodTemplateSpec) []corev1.PodResourceClaim {
	restored := pod.DeepCopy()
	_ = restoreClaims(restored) // [Pod] reports a damaged annotation.
	return slices.DeleteFunc(restored.Spec.ResourceClaims, IsGenerated)
}

// removeClaims takes the given entries out of a pod, with its containers' references to them, and saves the entries in
// the pod's annotation.
func removeClaims(pod *corev1.PodTemplateSpec, originals []originalClaim) error {
	if len(originals) == 0 {
		return nil
	}
	for _, original := range originals {
		pod.Spec.ResourceClaims = slices.DeleteFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
			return entry.Name == original.Name
		})
		for _, c := range containersOf(&pod.Spec) {
			c.Resources.Claims = slices.DeleteFunc(c.Resources.Claims, func(reference corev1.ResourceClaim) bool {
				return reference.Name == original.Name
			})
		}
	}
	data, err := json.Marshal(originals)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationOriginalClaims, string(data))
	return err
}

// restoreClaims undoes [removeClaims]. Each container gets references to the requests that it now uses through the
// generated claim, so containers may have been renamed, added or edited since. If the pod has been given an entry of
// the same name since, that entry stays.
func restoreClaims(pod *corev1.PodTemplateSpec) error {
	data, ok := pod.Annotations[v1alpha1.AnnotationOriginalClaims]
	if !ok {
		return nil
	}
	delete(pod.Annotations, v1alpha1.AnnotationOriginalClaims)
	var originals []originalClaim
	if err := json.Unmarshal([]byte(data), &originals); err != nil || len(originals) > maxAligned {
		return fmt.Errorf("annotation %s is damaged; remove it, and write the pod's other claims again",
			v1alpha1.AnnotationOriginalClaims)
	}
	for _, original := range originals {
		if !hasEntry(pod.Spec.ResourceClaims, original.Name) {
			pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, original.PodResourceClaim)
		}
		for _, c := range containersOf(&pod.Spec) {
			for _, reference := range original.referencesOf(c) {
				if !slices.Contains(c.Resources.Claims, reference) {
					c.Resources.Claims = append(c.Resources.Claims, reference)
				}
			}
		}
	}
	return nil
}

// referencesOf returns the references to o that give a container what it has of o through the generated claim.
func (o originalClaim) referencesOf(c *corev1.Container) (references []corev1.ResourceClaim) {
	for _, request := range slices.Sorted(maps.Keys(o.Requests)) {
		if uses(c, v1alpha1.PodClaimName, o.Requests[request]) {
			references = append(references, corev1.ResourceClaim{Name: o.Name, Request: request})
		}
	}
	if len(references) > 0 && len(references) == len(o.Requests) {
		return []corev1.ResourceClaim{{Name: o.Name}}
	}
	return references
}

// uses reports whether a container uses one request of an entry of its pod's spec.resourceClaims.
func uses(c *corev1.Container, entry, request string) bool {
	return slices.ContainsFunc(c.Resources.Claims, func(r corev1.ResourceClaim) bool {
		return r.Name == entry && (r.Request == "" || r.Request == request)
	})
}

func hasEntry(entries []corev1.PodResourceClaim, name string) bool {
	return slices.ContainsFunc(entries, func(entry corev1.PodResourceClaim) bool { return entry.Name == name })
}
