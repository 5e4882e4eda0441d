package testbed

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const controllerPods = "app.kubernetes.io/component=controller"

// StartController adds the chart's controller to the release, and returns once it
// converts pods. One replica spares the emulated node a start.
func (c *Cluster) StartController(ctx context.Context) error {
	if err := c.BeginUpgrade(ctx, "--set=controller.enabled=true", "--set=controller.replicas=1"); err != nil {
		return err
	}
	trial := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "trial", Labels: map[string]string{v1alpha1.LabelAlign: "true"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:  "app",
			Image: WorkloadImage,
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("1"),
				corev1.ResourceMemory: resource.MustParse("64Mi"),
			}},
		}}},
	}
	return Eventually(ctx, func(ctx context.Context) error {
		pod, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(pod.Spec.ResourceClaims) == 0 {
			return errors.New("the webhook has not converted a labelled pod")
		}
		return err
	})
}

// StopController undoes StartController, and returns once its pod is gone.
func (c *Cluster) StopController(ctx context.Context) error {
	if err := c.BeginUpgrade(ctx, "--set=controller.enabled=false"); err != nil {
		return err
	}
	return c.awaitNoPods(ctx, controllerPods)
}
