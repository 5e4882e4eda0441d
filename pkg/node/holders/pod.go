package holders

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// grantsByContainer returns the grants that a pod's containers name, by container name, given the records of all
// prepared claims.
func grantsByContainer(pod *corev1.Pod, records []*placement.Record) map[string]grant.Set {
	var grants grant.Set
	for _, ref := range pod.Spec.ResourceClaims {
		name, _, _ := resourceclaim.Name(pod, &ref) // nil if no claim has been created from the template
		for _, record := range records {
			if name != nil && record.Name == *name && record.Namespace == pod.Namespace {
				grants = append(grants, record.Grants()...)
			}
		}
	}
	return status.GrantsByContainer(pod, grants)
}

// trim is the informer's transform. It keeps only the parts of a pod that this package reads, to save memory. Init
// containers and their statuses are kept in the same lists as the other containers.
func trim(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	kept := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
	}}
	if len(pod.Spec.ResourceClaims) == 0 {
		return kept, nil
	}
	kept.Spec.ResourceClaims, kept.Status.ResourceClaimStatuses = pod.Spec.ResourceClaims, pod.Status.ResourceClaimStatuses
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		resources := corev1.ResourceRequirements{Claims: c.Resources.Claims}
		kept.Spec.Containers = append(kept.Spec.Containers, corev1.Container{Name: c.Name, Resources: resources})
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		kept.Status.ContainerStatuses = append(kept.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, ContainerID: c.ContainerID, State: corev1.ContainerState{Running: c.State.Running},
		})
	}
	return kept, nil
}
