package holders

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// grantsByContainer returns the grants that a pod's containers name, by container name, given the records of all
// prepared claims.
func grantsByContainer(pod *corev1.Pod, records []*placement.Record) map[string]grant.Set {
	byName := map[string]grant.Set{}
	for _, c := range status.Containers(pod, records) {
		byName[c.Name] = c.Grants
	}
	return byName
}

// trim is the informer's transform. It keeps only the parts of a pod that the daemon reads, to save memory. Of a pod
// without claims, that is its total requests of memory and hugepages. The statuses of init containers are kept in the
// same list as the others.
func trim(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	kept := &corev1.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
	if uid, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; isMirror {
		kept.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: uid}
	}
	if len(pod.Spec.ResourceClaims) == 0 {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		kept.Spec.Resources = &corev1.ResourceRequirements{Requests: onlyMemory(requests)}
		return kept, nil
	}
	kept.Spec.ResourceClaims, kept.Status.ResourceClaimStatuses = pod.Spec.ResourceClaims, pod.Status.ResourceClaimStatuses
	kept.Spec.Resources = pod.Spec.Resources
	kept.Status.NodeAllocatableResourceClaimStatuses = pod.Status.NodeAllocatableResourceClaimStatuses
	kept.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.EmptyDir == nil
	})
	kept.Spec.InitContainers, kept.Spec.Containers = trimAll(pod.Spec.InitContainers), trimAll(pod.Spec.Containers)
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		kept.Status.ContainerStatuses = append(kept.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, ContainerID: c.ContainerID, State: corev1.ContainerState{Running: c.State.Running},
		})
	}
	return kept, nil
}

func trimAll(containers []corev1.Container) (kept []corev1.Container) {
	for i := range containers {
		c := &containers[i]
		kept = append(kept, corev1.Container{
			Name: c.Name, RestartPolicy: c.RestartPolicy, VolumeMounts: c.VolumeMounts,
			Resources: corev1.ResourceRequirements{Claims: c.Resources.Claims, Requests: c.Resources.Requests},
		})
	}
	return kept
}

// onlyMemory returns the amounts of memory and hugepages in a list, or nil if it has none.
func onlyMemory(list corev1.ResourceList) (kept corev1.ResourceList) {
	for name, amount := range list {
		if name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			if kept == nil {
				kept = corev1.ResourceList{}
			}
			kept[name] = amount
		}
	}
	return kept
}
