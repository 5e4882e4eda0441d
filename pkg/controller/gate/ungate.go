package gate

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Ungate lifts [v1alpha1.SchedulingGate] from every pod that matches a label selector. An empty selector matches all
// pods. Ungate adds no node affinity, and leaves other gates in place. It returns the pods that it ungated. It carries
// on after a failure, so it may return some pods together with an error.
func Ungate(ctx context.Context, client kubernetes.Interface, selector string) ([]*corev1.Pod, error) {
	patch := []byte(`{"spec": {"schedulingGates": [{"name": "` + v1alpha1.SchedulingGate + `", "$patch": "delete"}]}}`)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	var released []*corev1.Pod
	var errs []error
	unscheduled := metav1.ListOptions{LabelSelector: selector, FieldSelector: "spec.nodeName="}
	err := pages.EachListItem(ctx, unscheduled, func(object runtime.Object) error {
		pod := object.(*corev1.Pod)
		if !gated(pod) {
			return nil
		}
		pods := client.CoreV1().Pods(pod.Namespace)
		switch patched, err := pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, patchOptions); {
		case err == nil:
			released = append(released, patched)
		case !apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("lift the gate of pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
		return nil
	})
	if err != nil {
		errs = append(errs, fmt.Errorf("list the pods without a node: %w", err))
	}
	return released, errors.Join(errs...)
}

var patchOptions = metav1.PatchOptions{FieldManager: component}
