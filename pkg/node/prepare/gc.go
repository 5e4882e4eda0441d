package prepare

import (
	"context"
	"fmt"
	"sync"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	// The garbage collection of a claim that keeps failing is tried again after a delay that doubles from gcFirstRetry to
	// gcMaxRetry.
	gcFirstRetry = time.Second
	gcMaxRetry   = 2 * time.Minute
	getTimeout   = 10 * time.Second
)

// requestGC asks [Plugin.gcLoop] to look now for claims that ended without an unprepare. It does not wait.
func (p *Plugin) requestGC() {
	select {
	case p.gcNow <- struct{}{}:
	default:
	}
}

// gcLoop calls [Plugin.collectGarbage] for every prepared claim once. That costs a GET for each claim, so afterwards it
// does so only for a claim that has been allocated again and, from time to time, for those with no running owner.
func (p *Plugin) gcLoop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(p.GCDelay):
	}
	var worker sync.WaitGroup
	defer worker.Wait()
	due := backoff.Queue(gcFirstRetry, gcMaxRetry)
	defer due.ShutDown()
	worker.Go(func() { p.collectQueued(ctx, due) })
	for _, record := range p.Ledger.Records() {
		due.Add(record.UID)
	}
	period := time.After(backoff.Jitter(p.GCPeriod))
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.Reporter.Reallocated():
			for _, uid := range p.Reporter.TakeReallocated() {
				due.Add(uid)
			}
		case <-p.gcNow:
			p.queueDoubtful(ctx, due)
		case <-period:
			p.queueDoubtful(ctx, due)
			period = time.After(backoff.Jitter(p.GCPeriod))
		}
	}
}

// queueDoubtful queues the claims that may have ended, because they have no running owner. It restores the lost files
// of the other claims, and queues such a claim only if that fails.
func (p *Plugin) queueDoubtful(ctx context.Context, due workqueue.TypedInterface[string]) {
	pods, _ := p.Pods() // none until they are listed, so every claim is read
	running := runningPods(pods)
	for _, record := range p.Ledger.Records() {
		if !p.hasRunningOwner(record, running) || !p.restoreFiles(ctx, record.UID) {
			due.Add(record.UID)
		}
	}
}

// restoreFiles writes a claim's CDI spec again if it has been lost, and reports whether the claim then has all of its
// files. It does not call the API server, so it cannot replace device metadata, whose path depends on the claim.
func (p *Plugin) restoreFiles(ctx context.Context, uid string) bool {
	defer p.lock(uid)()
	record := p.Ledger.Get(uid)
	if record == nil || record.Vacated || record.IsRecovered() {
		return true
	}
	return p.restore(ctx, record) == nil && p.hasMetadata(record)
}

// collectQueued calls [Plugin.collectGarbage] for the claims in the queue, until the queue is shut down. A claim that
// fails is tried again alone.
func (p *Plugin) collectQueued(ctx context.Context, due workqueue.TypedRateLimitingInterface[string]) {
	for {
		uid, stopped := due.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		record := p.Ledger.Get(uid)
		if err := p.collectGarbage(ctx, uid); err != nil && record != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Failed to check a prepared claim; keeping it",
				"claim", klog.KRef(record.Namespace, record.Name))
			due.AddRateLimited(uid)
		} else {
			due.Forget(uid)
		}
		due.Done(uid)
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
