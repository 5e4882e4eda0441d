package quiet

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Options holds the settings of a [Tuner], and the parts of the daemon that it uses. All parts are required.
type Options struct {
	// Enabled lets the Tuner read and write the host's settings. Without it, the Tuner only reports the claims and
	// the overrides that an earlier daemon has left.
	Enabled bool
	// Period is the time between syncs when nothing happens.
	Period   time.Duration
	HostRoot string

	State    *state.Store
	Ledger   *ledger.Ledger
	Roster   roster.Roster
	Reporter *status.Reporter
	Metrics  *metrics.Metrics
}

// Tuner keeps the host's settings as the prepared claims ask, while [Tuner.Run] runs.
type Tuner struct {
	Options
	syncNow chan struct{}
	// last is the last complete sync. It is never nil.
	last atomic.Pointer[pastSync]
}

type pastSync struct {
	began    time.Time
	requests []plan.Request
	// superseded is closed when a later sync is complete.
	superseded chan struct{}
}

// New returns a tuner that does nothing until [Tuner.Run] is called.
func New(opts Options) *Tuner {
	t := &Tuner{Options: opts, syncNow: make(chan struct{}, 1)}
	t.last.Store(&pastSync{superseded: make(chan struct{})})
	return t
}

// Run syncs at once, and then periodically and on request, until ctx ends. It leaves the settings as they are when it
// returns.
func (t *Tuner) Run(ctx context.Context) error {
	for {
		_ = t.Sync(ctx) // Sync reports its error.
		select {
		case <-ctx.Done():
			return nil
		case <-t.syncNow:
		case <-tick.Next(t.Period):
		}
	}
}

// Await returns once a sync has dealt with the claims that are in the ledger now. Callers share syncs, so none waits
// for more than two. Await fails only if ctx ends first: what a sync cannot do is a warning, and is tried again.
func (t *Tuner) Await(ctx context.Context) error {
	since, requests := time.Now(), t.node().Requests
	select {
	case t.syncNow <- struct{}{}:
	default:
	}
	for last := t.last.Load(); last.began.Before(since); last = t.last.Load() {
		if !last.began.IsZero() && reflect.DeepEqual(last.requests, requests) {
			break
		}
		select {
		case <-last.superseded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Sync gives the host's settings the values that the ledger's claims ask for, and restores the others. What it cannot
// apply is shown on the claims. What it cannot restore is shown on the Node, and is also returned as an error. Call
// Sync only while [Tuner.Run] is not running.
func (t *Tuner) Sync(ctx context.Context) error {
	began, node := time.Now(), t.node()
	result := t.sync(ctx, node)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := t.report(ctx, node.Requests, result)
	close(t.last.Swap(&pastSync{began: began, requests: node.Requests, superseded: make(chan struct{})}).superseded)
	return err
}

func (t *Tuner) node() plan.Node {
	node := plan.Node{Machine: t.State.Placer().Machine}
	for _, record := range t.Ledger.Records() {
		node.Held = node.Held.Union(record.CPUs())
		for i := range record.Shares {
			if share := &record.Shares[i]; share.Tuning.ChangesHost() {
				node.Requests = append(node.Requests, plan.Request{ClaimUID: record.UID, CPUs: share.CPUs, Tuning: share.Tuning})
			}
		}
	}
	return node
}
