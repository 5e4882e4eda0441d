package fetch

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// daemonOn returns the driver's running pod on a node. It returns nil unless there is exactly one, or if the pods of
// all namespaces cannot be listed. The chart's name and namespace are the admin's choice, so the pod is known by its
// command.
func (r Reader) daemonOn(ctx context.Context, node string) *corev1.Pod {
	pods, _ := list[*corev1.Pod](ctx, r.Client.CoreV1().Pods(metav1.NamespaceAll).List, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/component=node", FieldSelector: fields.Set{"spec.nodeName": node}.String(),
	})
	isDaemon := func(c corev1.Container) bool { return slices.Equal(c.Command, []string{"/usr/bin/dranuma"}) }
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || !slices.ContainsFunc(pod.Spec.Containers, isDaemon)
	})
	// Anyone can make a pod that looks like the daemon's, and the user must not be sent into that one.
	if len(pods) != 1 {
		return nil
	}
	return pods[0]
}
