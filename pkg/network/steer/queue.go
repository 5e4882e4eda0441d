package steer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
)

// Queue returns the pods that have the named scheduling gate, in the order in which to ungate them: by their workload's
// [appgroup.Graph.Index], then oldest first, then by name. Pods whose workload is not in the AppGroup come first, since
// they have nothing to wait for. Pods that have finished or are being deleted are left out.
func Queue(graph *appgroup.Graph, pods []*corev1.Pod, gate string) []*corev1.Pod {
	queue := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return ending(pod) || !slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: gate})
	})
	turns := make(map[*corev1.Pod]int, len(queue))
	for _, pod := range queue {
		workload, _ := graph.WorkloadOf(pod)
		turns[pod] = graph.Index(workload)
	}
	slices.SortFunc(queue, func(a, b *corev1.Pod) int {
		if earlier := turns[a] - turns[b]; earlier != 0 {
			return earlier
		}
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return queue
}

// AwaitingScheduler returns the pods of an AppGroup that the scheduler is about to place: they have no scheduling gate
// and no node, and have not been found unschedulable. The AppGroup's next pod should stay gated meanwhile, because its
// node affinity depends on the nodes that these pods get.
func AwaitingScheduler(graph *appgroup.Graph, pods []*corev1.Pod) []*corev1.Pod {
	var waiting []*corev1.Pod
	for _, pod := range pods {
		released := pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0
		if !released || ending(pod) || unschedulable(pod) {
			continue
		}
		if _, member := graph.WorkloadOf(pod); member {
			waiting = append(waiting, pod)
		}
	}
	return waiting
}

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		notScheduled := c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
		return notScheduled && c.Reason != corev1.PodReasonSchedulingGated
	})
}
