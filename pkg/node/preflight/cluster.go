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

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/slices"
)

const (
	mappingGate = "DRANodeAllocatableResources"
	// withoutMapping is the part of an error message that says what goes wrong while mappingGate is off.
	withoutMapping = "nodeAllocatableMapping, which needs Kubernetes 1.37, would count nothing"
)

// GateError says that a feature gate which the driver needs is off. It is the cause of an [Error], so look for it
// with [errors.As]. Unlike a failure to reach the API server, it lasts until the cluster is configured differently.
type GateError struct{ message string }

func (e *GateError) Error() string { return e.message }

// gateOff returns the error for a feature gate that is off. The "consequence" parameter says what would go wrong
// without the gate.
func gateOff(gate, consequence string) *Error {
	fix := "set --feature-gates=" + gate + "=true on the API server, the scheduler and the kubelet"
	return &Error{Cause: &GateError{"the feature gate " + gate + " is off, so " + consequence}, Fix: fix}
}

// Gates checks that the cluster has the feature gates that the driver needs. If the "mapping" parameter is true, Gates
// also checks the gate that the NodeConfig's nodeAllocatableMapping needs. That setting makes the scheduler charge
// claims to the Node's allocatable resources.
//
// The API server silently drops the fields of a disabled feature. So Gates creates a ResourceSlice in a dry run, and
// looks at which fields come back.
//
// The error wraps a [GateError] if a gate is off. Any other error may be temporary.
func Gates(ctx context.Context, client kubernetes.Interface, nodeName string, mapping bool) error {
	probe := &offer.Offer{NodeAllocatableMapping: mapping, Devices: []offer.Device{{Name: "preflight", CPUs: mask.Of(0)}}}
	desired := slices.List(nodeName, probe).Items[0]
	desired.ObjectMeta = metav1.ObjectMeta{GenerateName: "dranuma-preflight-"}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	actual, err := client.ResourceV1().ResourceSlices().Create(ctx, desired, dryRun)
	switch {
	case apierrors.IsNotFound(err):
		const consequence = "there is no resource.k8s.io/v1, which came with Kubernetes 1.34"
		return errors.Join(gateOff("DynamicResourceAllocation", consequence), err)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), mappingGate):
		// Report the gate as off on the kubelet. The API server has the gate, but refuses the fields because the node's
		// kubelet does not declare the feature.
		off := gateOff(mappingGate, withoutMapping)
		return &Error{Cause: fmt.Errorf("on this node's kubelet, %w", off.Cause), Fix: off.Fix}
	case err != nil:
		return fmt.Errorf("try a ResourceSlice: %w", err)
	}
	return Dropped(desired, actual)
}

// Dropped compares a ResourceSlice that was sent to the API server with the slice that the server stored. It returns
// an error that wraps a [GateError] if the server dropped a field that the driver needs, and otherwise nil.
func Dropped(desired, actual *resourceapi.ResourceSlice) error {
	for i := range min(len(desired.Spec.Devices), len(actual.Spec.Devices)) {
		want, got := &desired.Spec.Devices[i], &actual.Spec.Devices[i]
		if !ptr.Deref(got.AllowMultipleAllocations, false) {
			return gateOff("DRAConsumableCapacity", "one claim would take a whole NUMA node")
		}
		if len(got.NodeAllocatableResources) < len(want.NodeAllocatableResources) {
			return gateOff(mappingGate, withoutMapping)
		}
	}
	return nil
}
