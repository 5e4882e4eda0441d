// Package workload makes the node, the pods and the claims that the benchmarks run.
package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed"
)

const (
	// Namespace holds every pod and claim. A benchmark has a cluster to itself.
	Namespace = metav1.NamespaceDefault
	// App names a pod's first container.
	App = "app"
	// Claim names a holder's claim within its pod, and the claim's template.
	Claim = "numa"
)

// Size returns cpus, and the memory that goes with them.
func Size(cpus int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("256Mi"),
	}
}

// CreateTemplate creates the template from which every holder gets a new claim.
func CreateTemplate(ctx context.Context, client kubernetes.Interface, size corev1.ResourceList) error {
	return CreateTemplateOf(ctx, client, Claim, v1alpha1.DriverName, size)
}

// CreateTemplateOf is [CreateTemplate] with another name and DeviceClass.
func CreateTemplateOf(ctx context.Context, client kubernetes.Interface, name, class string, size corev1.ResourceList) error {
	requests := map[resourceapi.QualifiedName]resource.Quantity{}
	for capacity, amount := range size {
		requests[resourceapi.QualifiedName(capacity)] = amount
	}
	template := &resourceapi.ResourceClaimTemplate{Name: name}
	template.Spec.Spec.Devices.Requests = []resourceapi.DeviceRequest{{
		Name: "main",
		Exactly: &resourceapi.ExactDeviceRequest{
			DeviceClassName: class,
			Capacity:        &resourceapi.CapacityRequirements{Requests: requests},
		},
	}}
	if _, err := client.ResourceV1().ResourceClaimTemplates(Namespace).Create(ctx, template, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create the claim template: %w", err)
	}
	return nil
}

// Ordinary returns a pod without a claim, which prints its CPUs and then idles.
// It is Guaranteed unless limits is nil.
func Ordinary(limits corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		Namespace: Namespace, GenerateName: "bench-",
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name:      App,
				Image:     testbed.WorkloadImage,
				Command:   []string{"sh", "-c", "grep Cpus_allowed_list /proc/self/status; trap exit TERM; sleep infinity & wait"},
				Resources: corev1.ResourceRequirements{Limits: limits},
			}},
		},
	}
}

// Holder returns the same pod as [Ordinary], with a claim from the template.
func Holder(limits corev1.ResourceList) *corev1.Pod {
	pod := Ordinary(limits)
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: Claim, ResourceClaimTemplateName: new(Claim)}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: Claim}}
	return pod
}
