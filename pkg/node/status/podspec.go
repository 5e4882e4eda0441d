package report

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/audit"
	"github.com/dranuma/dranuma/pkg/grant"
)

// Review has claims compared with their pod again, because it has been resized.
func (r *Reporter) Review(claims []grant.Claim) {
	for _, claim := range claims {
		r.setReviewed(claim.UID, false)
		r.queue.Add(claim.UID)
	}
}

// setReviewed returns what it replaces.
func (r *Reporter) setReviewed(claimUID string, reviewed bool) (before bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, tracked := r.claims[claimUID]
	if !tracked {
		return true
	}
	before, state.reviewed = state.reviewed, reviewed
	r.claims[claimUID] = state
	return before
}

// review sets the warnings that come of comparing a claim with its pod, if that
// is due.
func (r *Reporter) review(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	uid := string(claim.UID)
	// This comes first, so that a resize while the pod is read is not missed.
	if r.setReviewed(uid, true) {
		return nil
	}
	state, _ := r.state(uid)
	pods := podsOf(claim.Namespace, claim.Status.ReservedFor)
	if len(pods) == 0 {
		return nil
	}
	who := pods[max(slices.Index(pods, state.owner), 0)]
	pod, err := r.client.CoreV1().Pods(who.Namespace).Get(ctx, who.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		klog.FromContext(ctx).Error(err, "Cannot compare a claim with its pod; let the daemon get pods, as the chart does")
		return nil
	case apierrors.IsNotFound(err) || err == nil && string(pod.UID) != who.UID:
		return nil
	case err != nil:
		r.setReviewed(uid, false)
		return fmt.Errorf("compare claim %s with its pod: %w", klog.KObj(claim), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, tracked := r.claims[uid]; tracked {
		for _, finding := range audit.Findings(pod, r.grantsFor(pod, state), claim) {
			r.setWarning(&state, finding, who)
		}
		r.claims[uid] = state
	}
	return nil
}

// grantsFor returns the grants of the claims that a pod may have, of which one is
// known. The caller holds the lock.
func (r *Reporter) grantsFor(pod *corev1.Pod, known claimState) grant.Set {
	if len(pod.Spec.ResourceClaims) == 1 {
		return known.record.Grants()
	}
	var grants grant.Set
	for _, state := range r.claims {
		if state.record.Namespace == pod.Namespace {
			grants = append(grants, state.record.Grants()...)
		}
	}
	return grants
}

func podsOf(namespace string, consumers []resourceapi.ResourceClaimConsumerReference) []Pod {
	var pods []Pod
	for _, c := range consumers {
		if c.APIGroup == "" && c.Resource == "pods" {
			pods = append(pods, Pod{UID: string(c.UID), Namespace: namespace, Name: c.Name})
		}
	}
	return pods
}
