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

// Ungate lifts the gate, and no other, from every pod that matches a label
// selector, which may be empty. It steers none of them. It goes on after a failure,
// and returns the pods that it did release.
func Ungate(ctx context.Context, client kubernetes.Interface, selector string) ([]*corev1.Pod, error) {
	patch := fmt.Appendf(nil, `{"spec": {"schedulingGates": [{"name": %q, "$patch": "delete"}]}}`, v1alpha1.SchedulingGate)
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
		switch patched, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, patchOptions); {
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
