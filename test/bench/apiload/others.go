package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/bench/workload"
)

// addOtherNodes adds the nodes with the numbers from first to before end. They are only API objects. Each has a
// ResourceSlice, and claimsPerNode bound pods with an allocated claim each.
func addOtherNodes(ctx context.Context, client kubernetes.Interface, first, end int) error {
	template, err := client.ResourceV1().ResourceClaimTemplates(workload.Namespace).Get(ctx, workload.Claim, metav1.GetOptions{})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := first; i < end; i++ {
		group.Go(func() error { return addOtherNode(ctx, client, fmt.Sprint("other-", i), template.Spec.Spec) })
	}
	return group.Wait()
}

func addOtherNode(ctx context.Context, client kubernetes.Interface, name string, spec resourceapi.ResourceClaimSpec) error {
	meta, create := metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	_, errNode := client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta}, create)
	_, errSlice := client.ResourceV1().ResourceSlices().Create(ctx, &resourceapi.ResourceSlice{
		ObjectMeta: meta,
		Spec: resourceapi.ResourceSliceSpec{
			Driver: v1alpha1.DriverName, NodeName: &name, Pool: resourceapi.ResourcePool{Name: name, ResourceSliceCount: 1},
			Devices: []resourceapi.Device{{Name: "numa0"}},
		},
	}, create)
	err := errors.Join(errNode, errSlice)
	for i := 0; err == nil && i < claimsPerNode; i++ {
		err = addOtherHolder(ctx, client, name, fmt.Sprint(name, "-", i), spec)
	}
	return err
}

func addOtherHolder(ctx context.Context, client kubernetes.Interface, node, name string, spec resourceapi.ResourceClaimSpec) error {
	claims := client.ResourceV1().ResourceClaims(workload.Namespace)
	claim, err := claims.Create(ctx, &resourceapi.ResourceClaim{Name: name, Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
		Results: []resourceapi.DeviceRequestAllocationResult{{Request: "main", Driver: v1alpha1.DriverName, Pool: node, Device: "numa0"}},
	}}
	if _, err := claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return err
	}
	pod := workload.Holder(nil)
	pod.Spec.NodeName, pod.Spec.ResourceClaims = node, []corev1.PodResourceClaim{{Name: workload.Claim, ResourceClaimName: &name}}
	_, err = client.CoreV1().Pods(workload.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}
