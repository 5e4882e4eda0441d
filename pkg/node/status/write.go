package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

const writeTimeout = 30 * time.Second

// Run writes status until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		uid, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return nil
		}
		switch err := r.sync(ctx, uid); {
		case err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil:
			r.queue.Forget(uid)
		case apierrors.IsConflict(err):
			r.queue.AddRateLimited(uid)
		default:
			r.metrics.StatusErrors.Inc()
			klog.FromContext(ctx).Error(err, "Failed to write a claim's status; trying again")
			r.queue.AddRateLimited(uid)
		}
		r.queue.Done(uid)
	}
}

func (r *Reporter) sync(ctx context.Context, uid string) error {
	state, tracked := r.state(uid)
	if !tracked {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	claim, err := r.client.ResourceV1().ResourceClaims(state.record.Namespace).Get(ctx, state.record.Name, metav1.GetOptions{})
	if err != nil || string(claim.UID) != uid || claim.Status.Allocation == nil {
		return err
	}
	if !state.describes(claim) {
		select {
		case r.outdated <- struct{}{}:
		default:
		}
		return nil
	}
	// The status is written even if the pod cannot be read just now.
	reviewErr := r.review(ctx, claim)
	if state, tracked = r.state(uid); !tracked {
		return nil
	}
	devices, err := state.devices(claim)
	if err != nil || equality.Semantic.DeepEqual(devices, claim.Status.Devices) {
		return errors.Join(err, reviewErr)
	}
	claim.Status.Devices = devices
	if err := r.write(ctx, claim); err != nil {
		return fmt.Errorf("claim %s: %w", state.record, err)
	}
	return reviewErr
}

func (r *Reporter) state(uid string) (claimState, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, tracked := r.claims[uid]
	return state, tracked
}

// write stores status.devices, unless the claim has changed since it was read.
//
// A patch keeps the fields that a newer API server has and this client lacks.
// But it makes the server encode the allocation's opaque configs again, and if
// their bytes come out differently, the server refuses that as a change to the
// allocation. An update, in protobuf, keeps those bytes.
func (r *Reporter) write(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	var patch struct {
		Metadata metav1.ObjectMeta               `json:"metadata"`
		Status   resourceapi.ResourceClaimStatus `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status.Devices = claim.ResourceVersion, claim.Status.Devices
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	client := r.client.ResourceV1().ResourceClaims(claim.Namespace)
	_, err = client.Patch(ctx, claim.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		_, err = client.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	}
	return err
}
