package plugin

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/assign"
)

const (
	// A sweep costs one GET for each claim, and finds something only when the
	// kubelet has lost track, so it is rare unless one failed or was asked for.
	sweepPeriod = 10 * time.Minute
	sweepRetry  = 10 * time.Second
	getTimeout  = 10 * time.Second
)

func (p *Plugin) requestSweep() {
	select {
	case p.sweepNow <- struct{}{}:
	default:
	}
}

// sweepLoop frees the claims that ended without an unprepare, as when their pods
// were deleted while the node was down, and follows those that were allocated
// again without a prepare.
func (p *Plugin) sweepLoop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(p.SweepDelay):
	}
	for {
		wait := sweepPeriod
		for _, record := range p.Ledger.Claims() {
			if err := p.sweep(ctx, record.UID); err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Failed to check a prepared claim; keeping it", "claim", klog.KRef(record.Namespace, record.Name))
				wait = sweepRetry
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-p.sweepNow:
		case <-p.Reporter.Outdated():
		case <-time.After(wait):
		}
	}
}

func (p *Plugin) sweep(ctx context.Context, uid string) error {
	// With the lock held, the claim cannot be prepared after it was seen to end.
	defer p.locks.lock(uid)()
	record := p.Ledger.Get(uid)
	if record == nil {
		return nil
	}
	getCtx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	claim, err := p.Client.ResourceV1().ResourceClaims(record.Namespace).Get(getCtx, record.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("get the claim: %w", err)
	}
	if err == nil && string(claim.UID) == uid {
		order, err := assign.OrderOf(claim, p.NodeName)
		if err != nil {
			return err
		}
		if len(order.Items) > 0 {
			if record, err = p.fill(ctx, order, claim.Status.ReservedFor); err != nil {
				return err
			}
			return p.restoreMetadata(claim, record)
		}
	}
	if err := p.release(ctx, uid); err != nil {
		return err
	}
	return p.removeMetadata(record)
}
