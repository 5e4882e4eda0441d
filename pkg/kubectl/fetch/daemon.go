package fetch

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// daemonOn returns the driver's running pod on a node. It returns nil if there is none, or if the pods of all
// namespaces cannot be listed. The chart's name and namespace are the admin's choice, so the pod is known by its
// command.
func (r Reader) daemonOn(ctx context.Context, node string) *corev1.Pod {
	pods, _ := list[*corev1.Pod](ctx, r.Client.CoreV1().Pods(metav1.NamespaceAll).List, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/component=node", FieldSelector: fields.Set{"spec.nodeName": node}.String(),
	})
	isDaemon := func(c corev1.Container) bool { return slices.Equal(c.Command, []string{"/usr/bin/dranuma"}) }
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Spec.Containers, isDaemon) {
			return pod
		}
	}
	return nil
}
