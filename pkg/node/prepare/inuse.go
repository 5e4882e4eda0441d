package prepare

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/placement"
)

// runningPods returns, by UID, the pods whose status shows a running container.
func runningPods(pods []*corev1.Pod) map[string]*corev1.Pod {
	isRunning := func(c corev1.ContainerStatus) bool { return c.State.Running != nil }
	running := map[string]*corev1.Pod{}
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Status.ContainerStatuses, isRunning) {
			running[string(pod.UID)] = pod
		}
	}
	return running
}

// runningOwner returns the pod among the running ones that owns a record's claim, or nil. Such a claim need not be
// read: it stays reserved for the pod, so it can be neither deleted nor allocated again.
func (p *Plugin) runningOwner(record *placement.Record, running map[string]*corev1.Pod) *corev1.Pod {
	owner, _ := p.Host.Roster.Owner(record.UID) // none after an error, so the claim is read
	return running[owner]
}

// claimAsNamedBy returns a record's claim with only the names that decide where a pod sees its device metadata.
func claimAsNamedBy(pod *corev1.Pod, record *placement.Record) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{}
	claim.Name = record.Name
	for _, entry := range pod.Spec.ResourceClaims {
		if name, fromTemplate, _ := resourceclaim.Name(pod, &entry); fromTemplate && name != nil && *name == record.Name {
			claim.Annotations = map[string]string{resourceapi.PodResourceClaimAnnotation: entry.Name}
		}
	}
	return claim
}
