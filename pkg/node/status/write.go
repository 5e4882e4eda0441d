package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/klog/v2"
)

const (
	writeTimeout = 30 * time.Second
	// writers is the number of claims whose status is written at once. A write is mostly a wait for the API server.
	writers = 4
)

// Run writes the status of tracked claims until ctx ends. A write that fails is tried again with backoff. Run always
// returns nil, and must be called only once.
func (r *Reporter) Run(ctx context.Context) error {
	context.AfterFunc(ctx, r.queue.ShutDown)
	var running sync.WaitGroup
	for range writers {
		running.Go(func() { r.writeQueued(ctx) })
	}
	running.Wait()
	return nil
}

// writeQueued calls [Reporter.sync] for claims from the queue, which gives a claim to only one caller at a time.
func (r *Reporter) writeQueued(ctx context.Context) {
	for {
		uid, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		switch err := r.sync(ctx, uid); {
		case err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil:
			r.queue.Forget(uid)
		case apierrors.IsConflict(err):
			// Another client changed the claim after it was read. That is routine, so try again without counting an error.
			r.queue.AddRateLimited(uid)
		default:
			r.metrics.StatusErrors.Inc()
			klog.FromContext(ctx).Error(err, "Failed to write a claim's status; trying again")
			r.queue.AddRateLimited(uid)
		}
		r.queue.Done(uid)
	}
}

// sync reads a claim from the API server, and writes its status if that is out of date. It writes nothing if the claim
// is no longer tracked, has been replaced by another claim of the same name, or has a different allocation or none.
func (r *Reporter) sync(ctx context.Context, uid string) error {
	state := r.snapshot(uid)
	if state == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	client := r.client.ResourceV1().ResourceClaims(state.record.Namespace)
	claim, err := client.Get(ctx, state.record.Name, metav1.GetOptions{})
	if err != nil || string(claim.UID) != uid || claim.Status.Allocation == nil {
		return err
	}
	if !state.matchesAllocation(claim) {
		r.update(uid, func(s *claimState) bool { s.reallocated = true; return false })
		select {
		case r.reallocated <- struct{}{}:
		default:
		}
		return nil
	}
	// A failure to read the pod does not hold up the status write. The error is returned after the write, so that
	// checkPodSpec is tried again.
	podErr := r.checkPodSpec(ctx, claim)
	// Copy the claim's state again, because checkPodSpec may have changed its warnings.
	if state = r.snapshot(uid); state == nil {
		return nil
	}
	devices, err := state.deviceStatuses(claim)
	if err != nil || equality.Semantic.DeepEqual(devices, claim.Status.Devices) {
		return errors.Join(err, podErr)
	}
	claim.Status.Devices = devices
	if err := writeDevices(ctx, client, claim); err != nil {
		return fmt.Errorf("claim %s: %w", state.record, err)
	}
	return podErr
}

// writeDevices stores the claim's status.devices. It fails with a conflict if the claim has changed since it was read.
//
// It tries a patch first, because a patch preserves fields that a newer API server has and this client does not know.
// But a patch makes the server encode the allocation's opaque configs again. If their bytes come out differently, the
// server refuses the patch as a change to the allocation. The fallback is an update, which is sent as protobuf and so
// preserves those bytes.
func writeDevices(ctx context.Context, client typedv1.ResourceClaimInterface, claim *resourceapi.ResourceClaim) error {
	var patch struct {
		Metadata metav1.ObjectMeta               `json:"metadata"`
		Status   resourceapi.ResourceClaimStatus `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status.Devices = claim.ResourceVersion, claim.Status.Devices
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, claim.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		_, err = client.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	}
	return err
}
