package testbed

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const controllerPods = "app.kubernetes.io/component=controller"

// StartController adds the chart's controller to the release, and returns once its webhook
// converts pods. It runs one replica, because starting a pod is slow under emulation.
func (c *Cluster) StartController(ctx context.Context) error {
	if err := c.BeginUpgrade(ctx, "--set=controller.enabled=true", "--set=controller.replicas=1"); err != nil {
		return err
	}
	trial := &corev1.Pod{
		Name: "trial", Labels: map[string]string{v1alpha1.LabelAlign: "true"},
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

// AwaitController returns once only controllers of the latest revision are left. The API
// server would still call a terminating controller, which may lack a webhook that the
// latest revision has.
func (c *Cluster) AwaitController(ctx context.Context) error {
	if _, err := c.Kubectl(ctx, "rollout", "status", "deployment/"+release+"-controller", "-n", DriverNamespace, "--timeout", Patience.String()); err != nil {
		return err
	}
	return Eventually(ctx, func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(DriverNamespace).List(ctx, metav1.ListOptions{LabelSelector: controllerPods})
		if err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
			return errors.New("a controller of an earlier revision is still ending")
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
