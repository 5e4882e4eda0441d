package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/publish"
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

var (
	errNoDRA                = &GateError{Gate: "DynamicResourceAllocation", Without: "there is no resource.k8s.io/v1, which came with Kubernetes 1.34"}
	errNoConsumableCapacity = &GateError{Gate: "DRAConsumableCapacity", Without: "one claim would take a whole NUMA node"}
	errNoMapping            = &GateError{Gate: "DRANodeAllocatableResources", Without: "nodeAllocatableMapping, which needs Kubernetes 1.37, would count nothing"}
)

// Gates checks that the API server keeps the fields that the driver publishes,
// those of nodeAllocatableMapping too if mapping is true. It drops the fields of
// a disabled feature without an error, so this is a dry run. Any error but a
// [GateError] may pass.
func Gates(ctx context.Context, client kubernetes.Interface, nodeName string, mapping bool) error {
	sample := &allocatable.Offer{NodeAllocatableMapping: mapping, Devices: []allocatable.Device{{Name: "preflight", CPUs: mask.Of(0)}}}
	desired := publish.List(nodeName, sample).Items[0]
	desired.ObjectMeta = metav1.ObjectMeta{GenerateName: "dranuma-preflight-"}
	actual, err := client.ResourceV1().ResourceSlices().Create(ctx, desired, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case apierrors.IsNotFound(err):
		return errors.Join(errNoDRA, err)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), errNoMapping.Gate):
		return fmt.Errorf("on this node's kubelet, %w", errNoMapping)
	case err != nil:
		return fmt.Errorf("try a ResourceSlice: %w", err)
	}
	return Dropped(desired, actual)
}

// Dropped returns a [GateError] if the API server stored a slice without a field
// that the driver cannot do without.
func Dropped(desired, actual *resourceapi.ResourceSlice) error {
	for i := range min(len(desired.Spec.Devices), len(actual.Spec.Devices)) {
		want, got := &desired.Spec.Devices[i], &actual.Spec.Devices[i]
		if !ptr.Deref(got.AllowMultipleAllocations, false) {
			return errNoConsumableCapacity
		}
		if len(got.NodeAllocatableResources) < len(want.NodeAllocatableResources) {
			return errNoMapping
		}
	}
	return nil
}
