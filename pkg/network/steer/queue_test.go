package steer

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestQueueGoesByTurnThenAgeThenName(t *testing.T) {
	pods := newPods("db api api api web unlisted web web")
	for _, pod := range pods {
		pod.CreationTimestamp = metav1.Unix(2, 0)
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}, {Name: "ours"}}
	}
	pods[3].CreationTimestamp = metav1.Unix(1, 0)
	pods[6].DeletionTimestamp = &metav1.Time{}
	pods[7].Spec.SchedulingGates = pods[7].Spec.SchedulingGates[:1]

	var got []string
	for _, pod := range Queue(newGraph(t, call{from: "web", to: "api"}, call{from: "api", to: "db"}), pods, "ours") {
		got = append(got, pod.Name)
	}
	if want := []string{"unlisted5", "web4", "api3", "api1", "api2", "db0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAwaitingScheduler(t *testing.T) {
	unscheduled := func(reason string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason}}
		}
	}
	tests := []struct {
		name   string
		change func(*corev1.Pod)
		want   int
	}{
		{"a pod that was just released is", unscheduled(corev1.PodReasonSchedulingGated), 1},
		{"a refused pod is not", unscheduled(corev1.PodReasonUnschedulable), 0},
		{"a bound pod is not", func(p *corev1.Pod) { p.Spec.NodeName = "w1a" }, 0},
		{"a pod behind another gate is not", func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }, 0},
		{"a deleted pod is not", func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }, 0},
		{"a pod of another namespace is not", func(p *corev1.Pod) { p.Namespace = "bank" }, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			pods := newPods("api")
			tt.change(pods[0])
			if got := len(AwaitingScheduler(newGraph(t), pods)); got != tt.want {
				t.Errorf("got %d pods in flight, want %d", got, tt.want)
			}
		})
	}
}
