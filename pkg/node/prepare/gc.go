package prepare

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	// gcPeriod is the time between garbage collections, which free the claims that ended without an unprepare. It is long
	// because a collection costs one GET for each prepared claim, and rarely finds anything.
	gcPeriod = 10 * time.Minute
	// gcRetry is the time until the next garbage collection if the last one failed for some claim.
	gcRetry    = 10 * time.Second
	getTimeout = 10 * time.Second
)

// requestGC asks [Plugin.gcLoop] to look now for claims that ended without an unprepare. It does not wait.
func (p *Plugin) requestGC() {
	select {
	case p.gcNow <- struct{}{}:
	default:
	}
}

// gcLoop calls [Plugin.collectGarbage] for every prepared claim, from time to time.
func (p *Plugin) gcLoop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(p.GCDelay):
	}
	for {
		wait := gcPeriod
		for _, record := range p.Ledger.Records() {
			if err := p.collectGarbage(ctx, record.UID); err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Failed to check a prepared claim; keeping it",
					"claim", klog.KRef(record.Namespace, record.Name))
				wait = gcRetry
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-p.gcNow:
		case <-p.Reporter.Reallocated():
		case <-time.After(wait):
		}
	}
}

// collectGarbage compares a record with its claim in the API. If the claim ended without an unprepare, as when its pod
// was deleted while the node was down, collectGarbage unprepares it. Otherwise it prepares the claim again, in case the
// claim has a new allocation or its CDI spec has been lost.
func (p *Plugin) collectGarbage(ctx context.Context, uid string) error {
	// The claim's lock is taken before the GET. Otherwise the claim could be allocated and prepared again just after the
	// GET had shown it as ended, and the unprepare below would undo that prepare.
	defer p.lock(uid)()
	record := p.Ledger.Get(uid)
	if record == nil {
		return nil
	}
	claim, err := p.claimOf(ctx, record)
	if err != nil {
		return err
	}
	if claim != nil {
		if record, err := p.prepare(ctx, claim); record != nil || err != nil {
			return err
		}
	}
	return p.unprepare(ctx, record.ClaimRef)
}

// claimOf reads a record's claim from the API server. It returns nil if the claim has been deleted.
func (p *Plugin) claimOf(ctx context.Context, record *placement.Record) (*resourceapi.ResourceClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	claim, err := p.Client.ResourceV1().ResourceClaims(record.Namespace).Get(ctx, record.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("get the claim: %w", err)
	}
	if err != nil || string(claim.UID) != record.UID {
		return nil, nil
	}
	return claim, nil
}
