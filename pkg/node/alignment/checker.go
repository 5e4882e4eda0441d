// Package alignment finds the devices of a holder that are on another NUMA node than its claim. The devices can come
// from other DRA drivers or from device plugins.
package alignment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Checker reads where a pod's devices are.
type Checker struct {
	NodeName string
	Client   kubernetes.Interface
	Kubelet  podresources.Kubelet
	State    *state.Store
}

// Check returns the message of a claim's DeviceNotAligned warning, or "" if there is nothing to warn of. It makes no
// call for a pod that has nothing but this claim, with this driver's devices. If only the kubelet fails, Check returns
// the message for the DRA devices together with the error.
func (c Checker) Check(ctx context.Context, pod *corev1.Pod, claim *resourceapi.ResourceClaim) (_ string, err error) {
	f := facts{pod: pod, placer: c.State.Placer()}
	if f.claims, err = status.ClaimsOf(ctx, c.Client, pod, claim); err != nil {
		return "", err
	}
	if err := c.addExtendedClaim(ctx, &f); err != nil {
		return "", err
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(f.claims)), hasOtherDriver) {
		onNode := fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorNodeName, c.NodeName)
		list, err := c.Client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: onNode.String()})
		if err != nil {
			return "", fmt.Errorf("list the node's slices: %w", err)
		}
		f.slices = list.Items
	}
	if slices.ContainsFunc(containersOf(pod), hasExtendedResource) {
		f.assigned, err = c.Kubelet.Assigned(ctx, pod.Namespace, pod.Name)
	}
	return f.misaligned(claim.Name), err
}

// addExtendedClaim adds the claim that the scheduler creates for a pod whose extended resources come from DRA drivers.
func (c Checker) addExtendedClaim(ctx context.Context, f *facts) error {
	extended := f.pod.Status.ExtendedResourceClaimStatus
	if extended == nil {
		return nil
	}
	claim, err := c.Client.ResourceV1().ResourceClaims(f.pod.Namespace).Get(ctx, extended.ResourceClaimName,
		metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the claim for the pod's extended resources: %w", err)
	}
	f.claims[extendedEntry] = claim
	return nil
}

func hasOtherDriver(claim *resourceapi.ResourceClaim) bool {
	return slices.ContainsFunc(offer.ResultsOf(claim), func(result resourceapi.DeviceRequestAllocationResult) bool {
		return result.Driver != v1alpha1.DriverName
	})
}

func hasExtendedResource(c corev1.Container) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Resources.Limits)), offer.IsExtended)
}
