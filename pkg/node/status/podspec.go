package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// maxDeviceRetries is how often [Reporter.checkDevices] is tried again. The delay doubles from 2 seconds, so the
// retries outlast a restart of the kubelet.
const maxDeviceRetries = 7

// CheckPodSpecs makes the Reporter read the claims again in the background, and compare each with its record and with
// the spec of its pod. Call it when the pod may have been resized or replaced.
func (r *Reporter) CheckPodSpecs(claims []grant.ClaimRef) {
	for _, claim := range claims {
		r.update(claim.UID, func(s *claimState) bool {
			s.podSpecDue = true
			return true
		})
	}
}

// checkPodSpec reads the claim's pod, and sets or removes the warnings that [podSpecWarnings] gives. It does nothing
// unless the claim's [claimState.podSpecDue] is set. After an error that flag stays set, so the check is tried again.
func (r *Reporter) checkPodSpec(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	// podSpecDue is cleared before the pod is read, so that a resize during the read sets it again for another check.
	owner, due := r.swapPodSpecDue(string(claim.UID), false)
	pods := PodsOf(claim.Namespace, claim.Status.ReservedFor)
	if !due || len(pods) == 0 {
		return nil
	}
	// Compare the claim with its owner's spec or, until it has an owner, with that of the first pod it is reserved for.
	ref := pods[max(slices.Index(pods, owner), 0)]
	r.update(string(claim.UID), func(s *claimState) bool {
		s.compared = ref
		return false
	})
	pod, err := r.client.CoreV1().Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	recreated := err == nil && string(pod.UID) != ref.UID
	switch {
	case apierrors.IsForbidden(err):
		klog.FromContext(ctx).Error(err, "Cannot compare a claim with its pod; let the daemon get pods, as the chart does")
		return nil
	case apierrors.IsNotFound(err) || recreated:
		return nil
	case err != nil:
		r.swapPodSpecDue(string(claim.UID), true)
		return fmt.Errorf("compare claim %s with its pod: %w", klog.KObj(claim), err)
	}
	r.update(string(claim.UID), func(s *claimState) bool {
		for _, warning := range podSpecWarnings(pod, r.candidateGrants(pod, s.record), claim, s.record) {
			r.putAndEmit(s, warning, ref)
		}
		return false // queue no status write, because checkPodSpec's caller is about to make one
	})
	r.checkDevices(ctx, pod, ref, claim)
	return nil
}

// checkDevices sets or removes a claim's DeviceNotAligned warning. A failure is no failure to write the claim's status,
// and may last, so the check is tried again only a few times.
func (r *Reporter) checkDevices(ctx context.Context, pod *corev1.Pod, ref Pod, claim *resourceapi.ResourceClaim) {
	if r.Misaligned == nil {
		return
	}
	message, err := r.Misaligned(ctx, pod, claim)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Failed to find the NUMA nodes of a pod's devices", "pod", klog.KObj(pod))
	}
	r.update(string(claim.UID), func(s *claimState) bool {
		if err == nil || message != "" {
			r.putAndEmit(s, v1alpha1.Warning{Reason: v1alpha1.ReasonDeviceNotAligned, Message: message}, ref)
		}
		if err == nil {
			s.deviceRetries = 0
		} else if s.deviceRetries < maxDeviceRetries {
			s.podSpecDue, s.deviceRetries = true, s.deviceRetries+1
			r.queue.AddAfter(string(claim.UID), backoff.Jitter(time.Second<<s.deviceRetries))
		}
		return false
	})
}

// ClaimsOf returns a pod's ResourceClaims, by the names of their entries in spec.resourceClaims. It reads them from the
// API server, except for the one that the caller has already.
func ClaimsOf(
	ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, known *resourceapi.ResourceClaim,
) (map[string]*resourceapi.ResourceClaim, error) {
	claims := map[string]*resourceapi.ResourceClaim{}
	for _, entry := range pod.Spec.ResourceClaims {
		switch name, _, err := resourceclaim.Name(pod, &entry); {
		case err != nil || name == nil: // No claim has been created from the entry's template.
		case *name == known.Name:
			claims[entry.Name] = known
		default:
			claims[entry.Name], err = client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, *name, metav1.GetOptions{})
			if err != nil {
				return nil, fmt.Errorf("read the pod's other claims: %w", err)
			}
		}
	}
	return claims, nil
}

// swapPodSpecDue sets whether a claim has yet to be compared with its pod's spec, without queueing a status write. It
// returns the claim's owner and the flag's previous value, or zero values if the Reporter does not track the claim.
func (r *Reporter) swapPodSpecDue(claimUID string, due bool) (owner Pod, wasDue bool) {
	r.update(claimUID, func(s *claimState) bool {
		owner, wasDue, s.podSpecDue = s.owner, s.podSpecDue, due
		return false
	})
	return owner, wasDue
}

// candidateGrants returns a superset of the grants of the pod's claims. The given record must belong to one of the
// pod's claims. If the pod has no other claim, the result is that record's grants. Otherwise the result is the grants
// of all tracked claims in the pod's namespace. The caller must hold r.mu.
func (r *Reporter) candidateGrants(pod *corev1.Pod, known *placement.Record) grant.Set {
	if len(pod.Spec.ResourceClaims) == 1 {
		return known.Grants()
	}
	var grants grant.Set
	for _, state := range r.claims {
		if state.record.Namespace == pod.Namespace {
			grants = append(grants, state.record.Grants()...)
		}
	}
	return grants
}

// PodsOf returns the pods among the consumers of a claim in the given namespace.
func PodsOf(namespace string, consumers []resourceapi.ResourceClaimConsumerReference) []Pod {
	var pods []Pod
	for _, c := range consumers {
		if c.APIGroup == "" && c.Resource == "pods" {
			pods = append(pods, Pod{UID: string(c.UID), Namespace: namespace, Name: c.Name})
		}
	}
	return pods
}
