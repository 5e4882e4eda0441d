// Package reconciler keeps every pod's cgroups at their desired values. It moves
// ordinary pods as claims come and go, and repairs what the kubelet and systemd
// overwrite. It reads the real cgroups, and needs neither the API server nor the
// container runtime.
package reconciler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/systemd"
)

// stuckAfter is how much later than due a pass may end before the daemon counts
// as hung.
const stuckAfter = 2 * time.Minute

// After a pass, the reconciler rests several times as long as that took.
// Claims that come in a burst then share passes, and cannot keep a CPU busy.
const (
	restFactor = 4
	maxRest    = time.Second
)

var errNoRoster = errors.New("the run directory was emptied; restarting to rebuild it from the running containers")

// Options are what a [Reconciler] works with.
type Options struct {
	// Period is the time between passes when nothing happens.
	Period time.Duration
	// State returns the node's present state. It must not block.
	State    func() enforce.Node
	Node     pin.Node
	Systemd  systemd.Manager
	Reporter *report.Reporter
	Metrics  *metrics.Metrics
}

// Reconciler works once [Reconciler.Run] is called.
type Reconciler struct {
	opts Options

	refreshing sync.Mutex
	stored     enforce.Node // what the roster has

	kickAll  chan struct{}
	kickPod  chan cgroup.Pod
	lastPass atomic.Pointer[time.Time]

	// Only Run uses the rest. The maps go by pod UID, and unconfined has the
	// errors of ordinary pods.
	watcher       watcher
	pods          map[string]*podState
	unconfined    map[string]error
	systemdFailed time.Time
}

// New returns a reconciler.
func New(opts Options) *Reconciler {
	r := &Reconciler{
		opts: opts, kickAll: make(chan struct{}, 1), kickPod: make(chan cgroup.Pod, 64),
		pods: map[string]*podState{}, unconfined: map[string]error{},
	}
	r.lastPass.Store(new(time.Now()))
	return r
}

// Node returns the node's present state.
func (r *Reconciler) Node() enforce.Node { return r.opts.State() }

// Refresh is called when the node's state may have changed. The hook has the new
// state when it returns, and pods are moved soon after.
func (r *Reconciler) Refresh() error { return r.refresh(false) }

func (r *Reconciler) refresh(verify bool) error {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	if verify {
		// A file that cannot be read is written again.
		r.stored, _ = r.opts.Node.Roster.Node()
	}
	state := r.opts.State()
	if state.Equal(r.stored) {
		return nil
	}
	if err := r.opts.Node.Roster.SetNode(state); err != nil {
		return fmt.Errorf("tell the hook the unclaimed CPUs: %w", err)
	}
	r.stored = state
	r.Kick()
	return nil
}

// Kick asks for a pass over all pods, and does not wait for it.
func (r *Reconciler) Kick() {
	select {
	case r.kickAll <- struct{}{}:
	default:
	}
}

// KickPod asks for one pod to be checked, and does not wait for it.
func (r *Reconciler) KickPod(pod cgroup.Pod) {
	select {
	case r.kickPod <- pod:
	default:
		r.Kick()
	}
}

// Healthy returns nil unless the reconciler is stuck.
func (r *Reconciler) Healthy() error {
	if since := time.Since(*r.lastPass.Load()); since > r.opts.Period+stuckAfter {
		return fmt.Errorf("the last pod's cgroups were checked %s ago", since.Round(time.Second))
	}
	return nil
}

// Run works until ctx ends. It fails only if the roster is removed under it,
// which a restart repairs.
func (r *Reconciler) Run(ctx context.Context) error {
	r.watcher = startWatcher(ctx, r.opts.Node.Cgroups, r.KickPod, r.Kick)
	ticker := time.NewTicker(r.opts.Period)
	defer ticker.Stop()
	r.Kick()
	kickAll, rested := r.kickAll, (<-chan time.Time)(nil)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			r.Kick()
		case pod := <-r.kickPod:
			if state := r.pods[pod.UID]; state == nil || !state.failed {
				r.syncPod(ctx, pod)
			}
		case <-rested:
			kickAll = r.kickAll
		case <-kickAll:
			start := time.Now()
			if err := r.pass(ctx); errors.Is(err, errNoRoster) {
				return err
			} else if err != nil && ctx.Err() == nil {
				r.opts.Metrics.ReconcileErrors.Inc()
				klog.FromContext(ctx).Error(err, "Failed to check the pods' cgroups")
			}
			r.lastPass.Store(new(time.Now()))
			kickAll, rested = nil, time.After(min(restFactor*time.Since(start), maxRest))
		}
	}
}

func (r *Reconciler) pass(ctx context.Context) error {
	// Tenants are listed first, so that one whose pod is missing has really ended.
	uids, err := r.opts.Node.Roster.Tenants()
	if errors.Is(err, fs.ErrNotExist) {
		return errNoRoster
	}
	if err != nil {
		return err
	}
	if err := r.refresh(true); err != nil {
		return err
	}
	pods, err := r.opts.Node.Cgroups.Pods()
	if err != nil {
		return err
	}
	node := r.Node()
	tenants, present := sets.New(uids...), sets.New[string]()
	// Tenants go first, so that an ordinary pod on their CPUs is seen as such.
	for _, first := range []bool{true, false} {
		for _, pod := range pods {
			if tenants.Has(pod.UID) == first {
				present.Insert(pod.UID)
				r.opts.Node.Migrate(node, pod)
				r.syncPod(ctx, pod)
				r.lastPass.Store(new(time.Now()))
			}
		}
	}
	for uid, state := range r.pods {
		if !present.Has(uid) {
			state.remember(pin.Outcome{})
			r.watcher.unwatch(state)
			delete(r.pods, uid)
			delete(r.unconfined, uid)
		}
	}
	for uid := range tenants.Difference(present) {
		err = errors.Join(err, r.opts.Node.Forget(ctx, uid))
	}
	return errors.Join(err, r.opts.Node.Tidy(ctx))
}
