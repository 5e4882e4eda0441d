package crash

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const app = "app"

// holder is a pod that keeps its claim through every fault.
type holder struct {
	*fakenode.Pod
	cpus mask.Set
}

func (l *load) createPod(ctx context.Context, name string, withClaim bool) (*corev1.Pod, error) {
	spec := corev1.PodSpec{NodeName: l.node.Name, Containers: []corev1.Container{{Name: app, Image: "workload"}}}
	if withClaim {
		spec.ResourceClaims = []corev1.PodResourceClaim{{Name: name, ResourceClaimName: &name}}
		spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: name}}
	}
	return l.client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{Name: name, Spec: spec}, metav1.CreateOptions{})
}

func (l *load) runOrdinary(ctx context.Context) (*fakenode.Container, error) {
	object, err := l.createPod(ctx, "ordinary", false)
	if err != nil {
		return nil, err
	}
	pod, err := l.node.Kubelet.Admit(ctx, object)
	if err != nil {
		return nil, err
	}
	return pod.Start(ctx, app)
}

func (l *load) admitHolder(ctx context.Context, numaNode int) (h holder, err error) {
	object, err := l.createPod(ctx, fmt.Sprint("holder-", numaNode), true)
	if err != nil {
		return h, err
	}
	claim, err := l.allocate(ctx, numaNode, maxCPUs, object)
	if err != nil {
		return h, err
	}
	if h.cpus, err = l.place(ctx, claim, maxCPUs); err != nil {
		return h, err
	}
	h.Pod, err = l.node.Kubelet.Admit(ctx, object)
	return h, err
}

// restart runs the holder's container for a moment. A fault may delay its start,
// but never change its CPUs.
func (h holder) restart(ctx context.Context) error {
	var container *fakenode.Container
	err := retry(ctx, 100*time.Millisecond, func() (err error) {
		container, err = h.Start(ctx, app)
		return err
	})
	if err != nil {
		return err
	}
	if container.FirstCPUs != h.cpus {
		return fmt.Errorf("pod %s started on CPUs %s, and holds %s", h.Object.Name, container.FirstCPUs, h.cpus)
	}
	time.Sleep(500 * time.Millisecond)
	_ = h.Exit(ctx, app) // It has ended even if the daemon died while being told.
	return nil
}
