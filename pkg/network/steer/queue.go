package steer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
)

// Queue returns the pods that the named gate holds, in the order in which they
// should go: by the turn of their workload, then by age, then by name. Pods whose
// workload the group lacks come first, since they have nothing to wait for.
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

// InFlight returns the pods of a group that the scheduler is about to place.
// The next decision should wait for them, because it depends on where they land.
// A pod that the scheduler has refused, or that any gate holds, is not in flight.
func InFlight(graph *appgroup.Graph, pods []*corev1.Pod) []*corev1.Pod {
	var inFlight []*corev1.Pod
	for _, pod := range pods {
		if pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0 || ending(pod) || refused(pod) {
			continue
		}
		if _, member := graph.WorkloadOf(pod); member {
			inFlight = append(inFlight, pod)
		}
	}
	return inFlight
}

func refused(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated
	})
}
