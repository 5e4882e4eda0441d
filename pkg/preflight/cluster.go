package preflight

import (
	"context"
	"errors"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// GateError says that the cluster lacks a feature that the driver needs.
type GateError struct {
	Gate string
	// Without is what would go wrong.
	Without string
}

func (e *GateError) Error() string {
	return fmt.Sprintf("the feature gate %s is off, so %s; set --feature-gates=%s=true on the API server, the scheduler and the kubelet", e.Gate, e.Without, e.Gate)
}

// ErrNoConsumableCapacity is the error for a cluster that cannot share a device
// between claims, as Kubernetes 1.34 and 1.35 by default.
var ErrNoConsumableCapacity = &GateError{Gate: "DRAConsumableCapacity", Without: "one claim would take a whole NUMA node"}

// Gates checks that the API server keeps the fields that the driver publishes. It
// drops those of a disabled feature without an error, so this is a dry run. Any
// error but a [GateError] may pass.
func Gates(ctx context.Context, client kubernetes.Interface, nodeName string) error {
	slice, err := client.ResourceV1().ResourceSlices().Create(ctx, &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "dranuma-preflight-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   v1alpha1.DriverName,
			NodeName: &nodeName,
			Pool:     resourceapi.ResourcePool{Name: nodeName, ResourceSliceCount: 1},
			Devices:  []resourceapi.Device{{Name: "preflight", AllowMultipleAllocations: ptr.To(true)}},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case apierrors.IsNotFound(err):
		return errors.Join(&GateError{Gate: "DynamicResourceAllocation", Without: "there is no resource.k8s.io/v1, which came with Kubernetes 1.34"}, err)
	case err != nil:
		return fmt.Errorf("try a ResourceSlice: %w", err)
	case !ptr.Deref(slice.Spec.Devices[0].AllowMultipleAllocations, false):
		return ErrNoConsumableCapacity
	}
	return nil
}
