package status

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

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
	pods := podsOf(claim.Namespace, claim.Status.ReservedFor)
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
	return nil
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

// podsOf returns the pods among the consumers of a claim in the given namespace.
func podsOf(namespace string, consumers []resourceapi.ResourceClaimConsumerReference) []Pod {
	var pods []Pod
	for _, c := range consumers {
		if c.APIGroup == "" && c.Resource == "pods" {
			pods = append(pods, Pod{UID: string(c.UID), Namespace: namespace, Name: c.Name})
		}
	}
	return pods
}
