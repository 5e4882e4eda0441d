package prepare

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/placement"
)

// runningPods returns the UIDs of the pods whose status shows a running container.
func runningPods(pods []*corev1.Pod) sets.Set[string] {
	isRunning := func(c corev1.ContainerStatus) bool { return c.State.Running != nil }
	running := sets.New[string]()
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Status.ContainerStatuses, isRunning) {
			running.Insert(string(pod.UID))
		}
	}
	return running
}

// hasRunningOwner reports whether one of the running pods owns a record's claim. Such a claim need not be read: it
// stays reserved for the pod, so it can be neither deleted nor allocated again.
func (p *Plugin) hasRunningOwner(record *placement.Record, running sets.Set[string]) bool {
	owner, _ := p.Host.Roster.Owner(record.UID) // none after an error, so the claim is read
	return running.Has(owner)
}
