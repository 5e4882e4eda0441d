package fakenode

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ReportStatus writes the state and the id of each container into the pod's status, as the kubelet does soon after
// a container starts or exits.
func (p *Pod) ReportStatus(ctx context.Context) error {
	patch, err := json.Marshal(map[string]corev1.PodStatus{"status": {
		InitContainerStatuses: p.statuses(p.Object.Spec.InitContainers),
		ContainerStatuses:     p.statuses(p.Object.Spec.Containers),
	}})
	if err != nil {
		return err
	}
	_, err = p.kubelet.client.CoreV1().Pods(p.Object.Namespace).Patch(ctx, p.Object.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("report the status of pod %s: %w", p.Object.Name, err)
	}
	return nil
}

func (p *Pod) statuses(containers []corev1.Container) []corev1.ContainerStatus {
	scheme, _ := p.kubelet.runtime.identity()
	statuses := make([]corev1.ContainerStatus, len(containers))
	for i := range containers {
		status := &statuses[i]
		status.Name, status.Image = containers[i].Name, containers[i].Image
		if c := p.running[status.Name]; c != nil {
			status.ContainerID = scheme + "://" + c.id
			// The API server refuses to resize a pod whose running containers report no resources.
			status.Resources = &corev1.ResourceRequirements{Requests: containers[i].Resources.Requests, Limits: containers[i].Resources.Limits}
			status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(c.started)}
		} else {
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		}
	}
	return statuses
}
