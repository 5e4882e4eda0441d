package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	resourceapply "k8s.io/client-go/applyconfigurations/resource/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/ledger"
)

const (
	writeTimeout = 30 * time.Second
	// maxMessage keeps a device's data within the API's 10 KiB.
	maxMessage = 500
)

// Run writes status until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		uid, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return nil
		}
		if err := r.write(ctx, uid); err != nil && ctx.Err() == nil {
			r.metrics.StatusErrors.Inc()
			klog.FromContext(ctx).Error(err, "Failed to write a claim's status; trying again")
			r.queue.AddRateLimited(uid)
		} else {
			r.queue.Forget(uid)
		}
		r.queue.Done(uid)
	}
}

func (r *Reporter) write(ctx context.Context, uid string) error {
	r.mu.Lock()
	state, tracked := r.claims[uid]
	r.mu.Unlock()
	if !tracked {
		return nil
	}
	claim, err := state.apply(r.nodeName)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err = r.client.ResourceV1().ResourceClaims(state.record.Namespace).
		ApplyStatus(ctx, claim, metav1.ApplyOptions{FieldManager: v1alpha1.DriverName, Force: true})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("claim %s: %w", state.record, err)
	}
	return nil
}

// apply returns the driver's part of the claim. Other drivers' entries are left
// alone, and the UID keeps it off a successor of the same name.
func (s *claimState) apply(pool string) (*resourceapply.ResourceClaimApplyConfiguration, error) {
	status := resourceapply.ResourceClaimStatus()
	for i := range s.record.Shares {
		share := &s.record.Shares[i]
		data := s.data(share)
		raw, err := json.Marshal(data)
		if err != nil {
			return nil, err
		}
		status.WithDevices(resourceapply.AllocatedDeviceStatus().
			WithDriver(v1alpha1.DriverName).WithPool(pool).WithDevice(share.Device).WithShareID(share.ShareID).
			WithData(runtime.RawExtension{Raw: raw}).
			WithConditions(s.conditions(share, data.Warnings)...))
	}
	return resourceapply.ResourceClaim(s.record.Name, s.record.Namespace).WithUID(types.UID(s.record.UID)).WithStatus(status), nil
}

func (s *claimState) data(share *ledger.Share) v1alpha1.DeviceStatus {
	data := v1alpha1.DeviceStatus{
		CPUs:     share.CPUs.String(),
		Mems:     share.Mems.String(),
		Fence:    v1alpha1.FenceCPUSet,
		Owner:    s.owner.Name,
		Warnings: slices.Concat(share.Warnings, s.warnings),
	}
	if share.CPUs.IsZero() {
		data.Fence = v1alpha1.FenceNone
	}
	for i, w := range data.Warnings {
		if len(w.Message) > maxMessage {
			data.Warnings[i].Message = strings.ToValidUTF8(w.Message[:maxMessage], "") + "…"
		}
	}
	return data
}

func (s *claimState) conditions(share *ledger.Share, warnings []v1alpha1.Warning) []*metaapply.ConditionApplyConfiguration {
	prepared := metav1.NewTime(s.record.PreparedAt)
	ready := metaapply.Condition().WithType(v1alpha1.ConditionReady).WithStatus(metav1.ConditionTrue).
		WithReason("Prepared").WithMessage("").WithLastTransitionTime(prepared)
	degraded := metaapply.Condition().WithType(v1alpha1.ConditionDegraded).WithStatus(metav1.ConditionFalse).
		WithReason("AsRequested").WithMessage("").WithLastTransitionTime(metav1.NewTime(s.degradedSince))
	if i := slices.IndexFunc(warnings, degrades); i >= 0 {
		degraded.WithStatus(metav1.ConditionTrue).WithReason(string(warnings[i].Reason)).WithMessage(warnings[i].Message)
	}
	if len(share.Warnings) > 0 {
		degraded.WithLastTransitionTime(prepared)
	}
	return []*metaapply.ConditionApplyConfiguration{ready, degraded}
}

// degraded reports whether something since prepare makes the claim worse off.
func (s *claimState) degraded() bool { return slices.ContainsFunc(s.warnings, degrades) }

func degrades(w v1alpha1.Warning) bool { return w.Reason != v1alpha1.ReasonDriftRepaired }
