//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The claim has no CPUs, so the driver has nothing to change in the other container's update.
func TestContainerWithoutAClaimIsResized(t *testing.T) {
	onlyInFullWithoutTwin(t)
	ns := newNamespace(t)
	ns.createClaim(t, "holder", amounts{"memory": "64Mi"})
	ns.createPod(t, "holder", func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("200m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
		}
	}, withTwin, withClaim("holder"))
	pod := ns.awaitPod(t, "holder")
	container := cgroupOf(t, pod, twin).leaf()
	equal(t, "the quota before", container.quota(t), "20000")

	ns.tamper(t, "a resize")
	must(t, resizeCPU(t, pod, twin, "400m"))
	ns.awaitPodState(t, "holder", func(pod *corev1.Pod) error {
		if container.quota(t) != "40000" {
			return fmt.Errorf("the container's quota is %s, want 40000", container.quota(t))
		}
		if got := containerStatus(pod, twin).Resources; got == nil || got.Limits.Cpu().MilliValue() != 400 {
			return errors.New("the pod's status lacks the new limit")
		}
		return nil
	})
}

// resizeCPU asks for a new CPU request and limit for a running container.
func resizeCPU(t *testing.T, pod *corev1.Pod, container, cpu string) error {
	patch := fmt.Appendf(nil, `{"spec": {"containers": [{"name": %q, "resources": {"requests": {"cpu": %q}, "limits": {"cpu": %[2]q}}}]}}`, container, cpu)
	_, err := cluster.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "resize")
	return err
}
