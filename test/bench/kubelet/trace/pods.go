package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dranuma/dranuma/pkg/convert"
	bench "github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
)

// guaranteedPod returns a pod with one container, whose requests equal its limits.
func guaranteedPod(size amounts) *corev1.Pod {
	pod := bench.Ordinary(corev1.ResourceList{corev1.ResourceCPU: cpuQuantity(size.cpus), corev1.ResourceMemory: gibQuantity(size.gib)})
	resources := &pod.Spec.Containers[0].Resources
	resources.Requests = resources.Limits
	return pod
}

// plainPods schedules the pods of the kubelet's side.
type plainPods struct{ client kubernetes.Interface }

func (p plainPods) schedule(ctx context.Context, w workload) (*corev1.Pod, error) {
	return p.submit(ctx, guaranteedPod(w.amounts))
}

// submit creates a pod, and returns it with the scheduler's verdict.
func (p plainPods) submit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	pods := p.client.CoreV1().Pods(bench.Namespace)
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	changes, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return nil, err
	}
	last, err := watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		changed, ok := event.Object.(*corev1.Pod)
		return ok && hasVerdict(changed), nil
	})
	if err != nil {
		return nil, fmt.Errorf("wait for the scheduler's verdict on pod %s: %w", pod.Name, err)
	}
	return last.Object.(*corev1.Pod), nil
}

func hasVerdict(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// remove need not wait, because the scheduler learns of this deletion and of the next pod from one watch.
func (p plainPods) remove(ctx context.Context, pod *corev1.Pod) error {
	return p.client.CoreV1().Pods(bench.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// convertedPods schedules the pods of the driver's side. They are the same pods with a claim added, as by the webhook.
type convertedPods struct {
	plainPods
}

func (c convertedPods) schedule(ctx context.Context, w workload) (*corev1.Pod, error) {
	pod := guaranteedPod(w.amounts)
	converted, err := convert.Pod(corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, convert.Options{})
	if err != nil {
		return nil, err
	}
	_, err = c.client.ResourceV1().ResourceClaimTemplates(bench.Namespace).Create(ctx, converted.Needs, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	return c.submit(ctx, &corev1.Pod{ObjectMeta: converted.Pod.ObjectMeta, Spec: converted.Pod.Spec})
}

// remove waits until the pod's claim is free. The scheduler learns of that and of the next pod's claim from one watch.
func (c convertedPods) remove(ctx context.Context, pod *corev1.Pod) error {
	if err := c.plainPods.remove(ctx, pod); err != nil {
		return err
	}
	name := *pod.Status.ResourceClaimStatuses[0].ResourceClaimName
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, testbed.Patience, true, func(ctx context.Context) (bool, error) {
		claim, err := c.client.ResourceV1().ResourceClaims(bench.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return err == nil && claim.Status.Allocation == nil, err
	})
	if err != nil {
		return fmt.Errorf("wait for claim %s to be deallocated: %w", name, err)
	}
	return nil
}

// removeAll removes every pod, and tells no node.
func (c convertedPods) removeAll(ctx context.Context) error {
	pods, err := c.client.CoreV1().Pods(bench.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range pods.Items {
		if err := c.remove(ctx, &pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
