package quiet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Options holds the settings of a [Tuner], and the parts of the daemon that it uses. All parts are required.
type Options struct {
	// Enabled lets the Tuner read and write the host's settings. Without it, the Tuner only reports the claims and
	// the overrides that an earlier daemon has left.
	Enabled bool
	// Period is the time between syncs.
	Period   time.Duration
	HostRoot string

	State    *state.Store
	Ledger   *ledger.Ledger
	Roster   roster.Roster
	Reporter *status.Reporter
	Metrics  *metrics.Metrics
}

// Tuner keeps the host's settings as the prepared claims ask. It is safe for concurrent use.
type Tuner struct {
	Options
	// mu is held during a sync.
	mu sync.Mutex
}

// New returns a tuner that syncs only when it is asked to, until [Tuner.Run] is called.
func New(opts Options) *Tuner { return &Tuner{Options: opts} }

// Run syncs at once and then periodically, until ctx ends. It leaves the settings as they are when it returns.
func (t *Tuner) Run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) { _ = t.Sync(ctx) }, t.Period) // Sync reports its error.
	return nil
}

// Sync gives the host's settings the values that the ledger's claims ask for, and restores the others. What it cannot
// apply is shown on the claims. What it cannot restore is shown on the Node, and is also returned as an error.
func (t *Tuner) Sync(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A sync that is cut off would report failures that are none.
	ctx = context.WithoutCancel(ctx)
	node := plan.Node{Machine: t.State.Placer().Machine}
	for _, record := range t.Ledger.Records() {
		node.Held = node.Held.Union(record.CPUs())
		for i := range record.Shares {
			if share := &record.Shares[i]; share.Tuning.ChangesHost() {
				node.Requests = append(node.Requests, plan.Request{ClaimUID: record.UID, CPUs: share.CPUs, Tuning: share.Tuning})
			}
		}
	}
	return t.report(ctx, node.Requests, t.sync(ctx, node))
}

// outcome is what one sync has found, and could not do.
type outcome struct {
	// err says why the sync could do nothing.
	err error
	// hasOverrides says that settings may differ from their originals.
	hasOverrides bool
	// drifted are the steps that undid somebody's change.
	drifted []plan.Step
	// undone are the steps that remain after the writes, and refusals has the errors of those writes, by path.
	undone   []plan.Step
	refusals map[string]error
}

func (t *Tuner) sync(ctx context.Context, node plan.Node) outcome {
	stored, err := t.Roster.Overrides()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return outcome{hasOverrides: true, err: fmt.Errorf("%w; to go on without the original values, remove the file", err)}
	case len(stored) == 0 && len(node.Requests) == 0:
		return outcome{}
	case !t.Enabled:
		return outcome{hasOverrides: len(stored) > 0, err: errOff}
	}
	// decide stores the overrides before its steps are written, so that no crash loses an original value.
	decide := func(settings []plan.Setting) ([]plan.Step, error) {
		steps, next := plan.For(node, settings, stored)
		if err := t.store(stored, next); err != nil {
			return nil, err
		}
		stored = next
		return steps, nil
	}
	h := host(t.HostRoot)
	// irqbalance comes first, so that it puts back no interrupt that has been moved.
	balancers := h.balancers(ctx)
	settings := slices.Concat(balancers, h.files(node.Machine))
	steps, err := decide(settings)
	result, wrote := outcome{refusals: map[string]error{}}, false
	for i := range steps {
		if step := &steps[i]; step.Write {
			refusal := h.write(ctx, step)
			result.refusals[step.Path], wrote = refusal, wrote || refusal == nil
			if step.Drifted && refusal == nil {
				result.drifted = append(result.drifted, *step)
			}
		}
	}
	if wrote {
		settings = slices.Concat(balancers, h.files(node.Machine)) // A later sync reads irqbalance back.
	}
	if err == nil {
		result.undone, err = decide(settings)
	}
	result.err, result.hasOverrides = err, len(stored) > 0
	return result
}

func (t *Tuner) store(before, after desired.Overrides) error {
	if reflect.DeepEqual(before, after) || len(before)+len(after) == 0 {
		return nil
	}
	if err := t.Roster.SetOverrides(after); err != nil {
		return fmt.Errorf("store the original values: %w", err)
	}
	return nil
}
